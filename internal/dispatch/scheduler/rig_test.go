package scheduler

import (
	"cmp"
	"flag"
	"log"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/push"
)

func TestMain(m *testing.M) {
	// The property test is repeatable; -rapid.seed=0 draws a fresh seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// row is a job in the rig's stand-in for the database.
type row struct {
	target, key, url string
	// answer is what the target does with it. The zero value answers 200 at once.
	answer answer
	// size is its body's, and growth is what encoding adds to that in a batch.
	size, growth int
	maxAttempts  int32
	// replaced has it debounced away after its claim.
	replaced bool

	id       int64
	due      time.Time
	failures int
	// tried is set once it has had an attempt or a trial's turn.
	claimed, tried bool
	fate           lease.Fate
	// claims and starts count how often it was claimed and sent. spared is how often it was sent after a failed job of its ordered key.
	claims, starts, spared int
}

type answer struct {
	status          int
	after, holdsFor time.Duration
	// named puts the job in the "failed" of a batch's answer. Any other answer of a job is that of its whole batch.
	named bool
}

// sent is a request that the rig's target got.
type sent struct {
	target string
	at     time.Time
	jobs   []int64
}

// blank is the bytes of every body.
var blank [2 << 20]byte

// rig runs a Scheduler in a synctest bubble, with a claimer that keeps its jobs in memory.
type rig struct {
	scheduler *Scheduler
	fail      func(format string, args ...any)
	stop      chan struct{}
	running   sync.WaitGroup

	mu      sync.Mutex
	targets map[string]*Target
	rows    []*row
	// open and peak count requests by target, and by target and key.
	open, peak map[string]int
	landing    []func()
	log        []sent
}

func newRig(slots int, fail func(string, ...any)) *rig {
	r := &rig{fail: fail, stop: make(chan struct{}), targets: map[string]*Target{}, open: map[string]int{}, peak: map[string]int{}}
	r.scheduler = New(Config{
		Dispatcher:  1,
		Size:        limits.Size{Slots: slots, Bytes: 1 << 20},
		DatabaseNow: func() dbtime.Time { return dbtime.Of(time.Now().Add(time.Hour)) },
		MayStart:    func() bool { return true },
		Send:        func(request *Request) { r.running.Go(func() { r.send(request) }) },
		GiveBack:    r.record,
	})
	r.running.Go(r.claimer)
	return r
}

// inRig runs a test in a bubble, where time passes only when every goroutine waits.
func inRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(5000, t.Errorf)
		defer r.close()
		test(t, r)
	})
}

func (r *rig) close() {
	r.scheduler.Stop()
	close(r.stop)
	r.running.Wait()
}

func settings(name string) *target.Target {
	return &target.Target{Name: name, Settings: target.Settings{
		Concurrency: 64,
		Timeout:     input.Duration(30 * time.Second),
		Breaker:     target.Breaker{GiveUpAfter: input.Duration(72 * time.Hour)},
		Retry:       target.Retry{MaxAttempts: 25, MinBackoff: input.Duration(time.Second), MaxBackoff: input.Duration(time.Hour)},
	}}
}

// put makes or changes a target.
func (r *rig) put(name string, change func(*target.Target)) *Target {
	stored := settings(name)
	if change != nil {
		change(stored)
	}
	r.mu.Lock()
	t := r.targets[name]
	r.mu.Unlock()
	if t == nil {
		t = r.scheduler.Add(name)
		t.Observe(Division{})
	}
	t.Follow(stored)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.targets[name] = t
	return t
}

// enqueue adds n copies of a job.
func (r *rig) enqueue(n int, like row) (added []*row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range n {
		job := like
		job.id, job.due = int64(len(r.rows)+1), time.Now()
		job.tried = i < n-1 // Only the last of a batch is for a trial.
		r.rows, added = append(r.rows, &job), append(added, &job)
	}
	return added
}

// pass lets time pass, and everything that is due by then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// claimer gives every target a turn when the scheduler asks for that, and at least every 20 ms.
func (r *rig) claimer() {
	for {
		select {
		case <-r.stop:
			return
		case <-r.scheduler.Wake():
			time.Sleep(time.Millisecond) // A claim takes time.
		case <-time.After(20 * time.Millisecond):
		}
		r.scheduler.TakeWanting()
		r.mu.Lock()
		landing := r.landing
		r.landing = nil
		var targets []*Target
		for _, t := range r.targets {
			targets = append(targets, t)
		}
		r.mu.Unlock()
		for _, landed := range landing {
			landed()
		}
		for _, t := range targets {
			r.visit(t)
		}
	}
}

func (r *rig) visit(t *Target) {
	t.lock()
	stored := t.stored
	t.unlock()
	due, followers := r.claimable(stored)
	if proposal := t.Settle(len(due) > 0); proposal != nil {
		t.Confirm(proposal)
		t.CatchUp()
	}
	t.Tidy()
	isOld := func(job *row) bool { return job.tried || followers[job] }
	grant := t.Reserve(Supply{Most: min(len(due), 1000), Recent: slices.ContainsFunc(due, func(job *row) bool { return !isOld(job) })})
	if grant.Role == limits.Trial {
		due = slices.DeleteFunc(due, isOld)
		slices.Reverse(due)
	}
	requests, payloads := r.claim(t, stored, choose(t, stored, grant, due))
	t.Loaded(t.Admit(grant, requests), payloads)
}

// choose takes the first of the due jobs that the grant and their keys have room for.
func choose(t *Target, stored *target.Target, grant Grant, due []*row) (chosen []*row) {
	// spare is the room in a key's last request.
	room, keyRoom, spare := grant.Requests, map[string]int{}, map[string]int{}
	for _, job := range due {
		key := job.key
		if stored.MixesKeys() {
			key = limits.WholeTarget
		}
		if _, known := keyRoom[key]; !known && room > 0 {
			keyRoom[key], _ = t.KeyRoom(grant, key)
		}
		if spare[key] == 0 && room > 0 && keyRoom[key] > 0 {
			room, keyRoom[key], spare[key] = room-1, keyRoom[key]-1, grant.JobsEach
			if stored.BatchesByKey() && grant.Role == limits.Ordinary {
				spare[key] = t.JobsPerRequest(key)
			}
		}
		if spare[key] > 0 {
			spare[key]--
			chosen = append(chosen, job)
		}
	}
	if stored.BatchesByKey() {
		slices.SortStableFunc(chosen, func(a, b *row) int { return cmp.Compare(a.key, b.key) })
	}
	return chosen
}

func (r *rig) claim(t *Target, stored *target.Target, jobs []*row) (requests []*lease.ClaimRequest, payloads map[int64]*lease.Payload) {
	r.mu.Lock()
	defer r.mu.Unlock()
	payloads = map[int64]*lease.Payload{}
	for _, job := range jobs {
		job.claimed = true
		job.claims++
		claimed := lease.Job{Ref: lease.Ref{ID: job.id}, Attempt: job.failures + 1, BodySize: job.size}
		requests = append(requests, &lease.ClaimRequest{Key: job.key, Jobs: []lease.Job{claimed}})
		size := job.size
		if stored.Batch.On() {
			size += elementOverhead + len(job.key) + job.growth
		}
		payloads[job.id] = &lease.Payload{
			PublicID: strconv.FormatInt(job.id, 10), URL: job.url, MaxAttempts: job.maxAttempts, Body: blank[:size], FirstDue: t.databaseNow(),
		}
		if job.replaced {
			payloads[job.id], job.fate = nil, lease.Canceled
		}
	}
	return requests, payloads
}

// claimable returns a target's due jobs, the longest due first. Of an ordered key they are its head and the followers, in order.
func (r *rig) claimable(t *target.Target) (due []*row, followers map[*row]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, followers := time.Now(), map[*row]bool{}
	heads, stopped := map[string]*row{}, map[string]bool{}
	for _, job := range r.rows {
		if job.target != t.Name || job.fate != "" {
			continue
		}
		isFree := !job.claimed && !job.due.After(now) && !stopped[job.key]
		if t.PerKey.Ordered && job.key != "" {
			heads[job.key] = cmp.Or(heads[job.key], job)
			stopped[job.key], followers[job] = !isFree, heads[job.key] != job
		}
		if isFree {
			due = append(due, job)
		}
	}
	slices.SortStableFunc(due, func(a, b *row) int { return cmp.Or(heads[a.key], a).due.Compare(cmp.Or(heads[b.key], b).due) })
	return due, followers
}

func (r *rig) send(request *Request) {
	for request != nil {
		started := time.Now()
		answer, failed := r.begin(request)
		result := push.Result{Status: max(answer.status, 200), RetryAfter: answer.holdsFor}
		if result.Status == 200 {
			result.Failed = failed
		}
		took := max(answer.after, time.Millisecond)
		if timeout := time.Duration(request.Target.Timeout); took > timeout {
			took, result = timeout, push.Result{TimedOut: true}
		}
		select {
		case <-time.After(took):
		case <-r.stop:
			result = push.Result{Interrupted: true}
		}
		result.Duration = time.Since(started)
		if request.Void() {
			result = push.Result{}
		}
		r.mu.Lock()
		r.count(request, -1)
		r.mu.Unlock()

		outcomes, next := request.Finish(started, result, nil)
		if !slices.EqualFunc(outcomes, request.Jobs, func(o lease.Outcome, j Job) bool { return o.Ref == j.Ref }) {
			r.fail("the jobs %v got the outcomes %v", request.Jobs, outcomes)
		}
		r.record(outcomes...)
		request = next
	}
}

// begin notes a request, and returns how its target answers.
func (r *rig) begin(request *Request) (a answer, failed map[string]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count(request, 1)
	if request.Void() {
		return a, nil
	}
	entry, failed := sent{target: request.Target.Name, at: time.Now()}, map[string]bool{}
	for _, j := range request.Jobs {
		job := r.rows[j.ID-1]
		job.starts, job.tried = job.starts+1, true
		entry.jobs, failed[j.Payload.PublicID] = append(entry.jobs, j.ID), job.answer.named
		if !job.answer.named {
			a = cmp.Or(a, job.answer)
		}
	}
	r.log = append(r.log, entry)
	r.inspect(request, entry.jobs)
	return a, failed
}

// inspect checks the rules that hold for every request.
func (r *rig) inspect(request *Request, ids []int64) {
	t, first, bytes := request.Target, request.Jobs[0], len("[")
	for _, j := range request.Jobs {
		bytes += len(j.Payload.Body) + len(",")
		isLast := j.Attempt > 1 && j.Attempt == j.MaxAttempts(t)
		if len(ids) > 1 && (isLast || len(ids) > t.Batch.MaxJobs>>(2*(j.Attempt-1)) || bytes > int(t.Batch.MaxBytes)) {
			r.fail("attempt %d of job %d went with %v, in %d bytes or more, under %+v", j.Attempt, j.ID, ids, bytes, t.Batch)
		}
		if t.BatchesByKey() && j.Key != first.Key {
			r.fail("the jobs %v have different keys", ids)
		}
	}
	if !t.PerKey.Ordered || first.Key == "" {
		return
	}
	var next []int64
	for _, job := range r.rows {
		if job.target == t.Name && job.key == first.Key && job.fate == "" && len(next) < len(ids) {
			next = append(next, job.id)
		}
	}
	if !slices.Equal(ids, next) {
		r.fail("the jobs %v were sent, and their key's next are %v", ids, next)
	}
}

// count notes that a request has opened or closed. It needs the lock.
func (r *rig) count(request *Request, change int) {
	name := request.Target.Name
	for _, name := range []string{"", name, name + "/" + request.Jobs[0].Key} {
		r.open[name] += change
		r.peak[name] = max(r.peak[name], r.open[name])
	}
}

func (r *rig) record(outcomes ...lease.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range outcomes {
		job := r.rows[o.ID-1]
		if !job.claimed {
			r.fail("job %d got a second outcome under one claim: %s", o.ID, o.Fate)
		}
		job.claimed = false
		switch o.Fate {
		case lease.Retry:
			job.failures++
			job.due = time.Now().Add(o.Wait)
		case lease.Postponed:
			job.due = time.Now().Add(o.Wait)
		case lease.Released:
			if o.Attempt.Status == 200 {
				job.spared++
			}
		default:
			job.fate = o.Fate
		}
		if o.Landed != nil {
			r.landing = append(r.landing, o.Landed)
		}
	}
}

// tally counts the jobs' requests, and the jobs that have succeeded.
func (r *rig) tally(jobs []*row) (requests, succeeded int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, job := range jobs {
		requests += job.starts
		if job.fate == lease.Succeeded {
			succeeded++
		}
	}
	return requests, succeeded
}

func (r *rig) openNow(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open[name]
}

// mend makes the jobs succeed from now on.
func (r *rig) mend(jobs []*row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, job := range jobs {
		job.answer = answer{}
	}
}
