package scheduler

import (
	"slices"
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

// row is a job in the rig's stand-in for the database.
type row struct {
	target, key, url string
	// answer is what the target does with it. The zero value answers 200 at once.
	answer answer

	id       int64
	due      time.Time
	failures int
	// tried is set once it has had an attempt or a trial's turn.
	claimed, tried bool
	fate           lease.Fate
	starts         []time.Time
}

type answer struct {
	status          int
	after, holdsFor time.Duration
}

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
	due := r.claimable(t.name)
	if proposal := t.Settle(len(due) > 0); proposal != nil {
		t.Confirm(proposal)
		t.CatchUp()
	}
	t.Tidy()
	grant := t.Reserve(Supply{Most: min(len(due), 1000), Recent: slices.ContainsFunc(due, func(job *row) bool { return !job.tried })})
	if grant.Role == limits.Trial {
		due = slices.DeleteFunc(due, func(job *row) bool { return job.tried })
		slices.Reverse(due)
	}

	var requests []*lease.ClaimRequest
	payloads, keyRoom := map[int64]*lease.Payload{}, map[string]int{}
	for _, job := range due {
		if len(requests) == grant.Jobs {
			break
		}
		if _, known := keyRoom[job.key]; !known {
			keyRoom[job.key], _ = t.KeyRoom(grant, job.key)
		}
		if keyRoom[job.key] == 0 {
			continue
		}
		keyRoom[job.key]--
		r.mu.Lock()
		job.claimed = true
		requests = append(requests, &lease.ClaimRequest{Key: job.key, Jobs: []lease.Job{{Ref: lease.Ref{ID: job.id}, Attempt: job.failures + 1}}})
		r.mu.Unlock()
		payloads[job.id] = &lease.Payload{URL: job.url, FirstDue: t.databaseNow()}
	}
	t.Loaded(t.Admit(grant, requests), payloads)
}

// claimable returns a target's due jobs, the longest due first.
func (r *rig) claimable(name string) (due []*row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, job := range r.rows {
		if job.target == name && !job.claimed && job.fate == "" && !job.due.After(now) {
			due = append(due, job)
		}
	}
	slices.SortStableFunc(due, func(a, b *row) int { return a.due.Compare(b.due) })
	return due
}

func (r *rig) send(request *Request) {
	for request != nil {
		started := time.Now()
		job, answer := r.count(request, 1)
		result := push.Result{Status: max(answer.status, 200), RetryAfter: answer.holdsFor}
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
		r.count(request, -1)

		var outcomes []lease.Outcome
		outcomes, request = request.Finish(started, result, nil)
		if len(outcomes) != 1 || outcomes[0].ID != job {
			r.fail("job %d got the outcomes %v", job, outcomes)
		}
		r.record(outcomes[0])
	}
}

// count notes that a request has opened or closed.
func (r *rig) count(request *Request, change int) (id int64, a answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	job := r.rows[request.Jobs[0].ID-1]
	if change > 0 {
		job.starts, job.tried = append(job.starts, time.Now()), true
	}
	for _, name := range []string{"", job.target, job.target + "/" + job.key} {
		r.open[name] += change
		r.peak[name] = max(r.peak[name], r.open[name])
	}
	return job.id, job.answer
}

func (r *rig) record(o lease.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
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
	default:
		job.fate = o.Fate
	}
	if o.Landed != nil {
		r.landing = append(r.landing, o.Landed)
	}
}

// tally counts the jobs' requests, and the jobs that have succeeded.
func (r *rig) tally(jobs []*row) (requests, succeeded int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, job := range jobs {
		requests += len(job.starts)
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
