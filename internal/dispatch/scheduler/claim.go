package scheduler

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

const (
	// maxWait is how long a claimed job may wait for a slot before it is given back.
	maxWait = time.Second
	// SweepEvery is how often Tidy should be called while jobs are waiting.
	SweepEvery = 100 * time.Millisecond
)

// Job is a claimed job.
type Job struct {
	lease.Job
	Key  string
	Role limits.Role
	// Payload is nil until the job has been loaded.
	Payload *lease.Payload

	claimedAt time.Time
	// sample is set for a trial whose batch may have more jobs.
	sample *sample
}

// Loaded reports whether the job has its payload.
func (j *Job) Loaded() bool { return j.Payload != nil }

func every(*Job) bool { return true }

// Supply is what the claimer could claim for a target.
type Supply struct {
	// Most is the most jobs, and NewKeys how many keys have come since the last claim.
	Most, NewKeys int
	// Recent is set if it remembers arrivals that trials could be taken from.
	Recent bool
}

// Grant is the scheduler's answer to a Supply. Follow it with Admit.
type Grant struct {
	// Jobs is how many to claim.
	Jobs int
	Role limits.Role
	// AskAgainIn, if not 0, is how long until a limit that was in the way is eased.
	AskAgainIn time.Duration
	// newKeysOnly is set if the jobs are only for keys that have none waiting.
	newKeysOnly bool
}

func (g *Grant) askAgainIn(wait time.Duration) {
	if wait > 0 && (g.AskAgainIn == 0 || wait < g.AskAgainIn) {
		g.AskAgainIn = wait
	}
}

// Tidy gives back the jobs that can't start soon. It returns the jobs whose keys had
// been refused for lack of their end, which has now come.
func (t *Target) Tidy() (freed []*Job) {
	now := t.lock()
	defer t.unlock()
	closed := t.slots.Limit() == 0
	if closed || t.breaker.Down() || now.Sub(t.lastSweep) >= SweepEvery {
		t.lastSweep = now
		t.giveBack(now, t.queue.Remove(now, func(j *Job) bool {
			return closed || t.stoppedByOutage(j) || j.Loaded() && now.Sub(j.claimedAt) > maxWait
		}))
	}
	t.keys.Sweep(now)
	freed, t.freed = t.freed, nil
	return freed
}

// Reserve takes slots for as much of the supply as the limits allow.
func (t *Target) Reserve(supply Supply) Grant {
	now := t.lock()
	defer t.unlock()
	if t.scheduler.stopping {
		supply.Most = 0
	}
	t.applyLimit(now) // A hold may have ended since Settle, and nothing else would say so.
	grant := t.reserve(now, supply)
	// With nothing to claim, there may still be new slots for the jobs that wait.
	t.startWaiting(now)
	return grant
}

func (t *Target) reserve(now time.Time, supply Supply) (grant Grant) {
	if supply.Most == 0 {
		t.slots.Reserve(now, 0)
		return grant
	}
	room, wait := t.keys.Room(now, limits.WholeTarget)
	grant.askAgainIn(wait)
	room = min(room, supply.Most)

	if supply.Recent {
		t.reserveTrials(now, room, &grant)
		if grant.Jobs > 0 {
			return grant
		}
	}
	grant.Jobs = t.slots.Reserve(now, min(room, t.breakerRoom(now, &grant)))
	if t.breaker.Down() {
		grant.Role = limits.Probe
		return grant
	}

	// A key that has just come should not wait until a few others have used up what was claimed ahead.
	waiting, keys := t.queue.Len()
	if grant.Jobs == 0 && waiting > t.slots.Limit() && waiting >= 2*keys && !t.keys.Rate.Slow() {
		grant.Jobs = t.slots.ReserveExtra(now, min(supply.Most, supply.NewKeys, waiting/2))
		grant.newKeysOnly = true
	}
	return grant
}

// KeyRoom returns how many of a key's jobs may be claimed under a grant.
// With none, it says how long to leave the key alone; 0 is until Tidy returns one of its jobs.
func (t *Target) KeyRoom(grant Grant, key string) (jobs int, wait time.Duration) {
	now := t.lock()
	defer t.unlock()
	switch {
	case grant.newKeysOnly && t.queue.Has(key):
		return 0, time.Microsecond
	case key == limits.WholeTarget:
		return math.MaxInt32, 0 // The grant has counted the whole target's limits.
	default:
		return t.keys.Room(now, key)
	}
}

// Admit queues what was claimed under a grant, as far as the bodies fit in memory, and gives back the rest.
// The caller must load the jobs that it returns, and pass them to Loaded.
func (t *Target) Admit(grant Grant, claimed []*lease.ClaimRequest) (admitted []*Job) {
	now := t.lock()
	defer t.unlock()
	fits := true
	for _, request := range claimed {
		sample := sampleOf(request)
		for _, job := range request.Jobs {
			j := &Job{Job: job, Key: request.Key, Role: grant.Role, claimedAt: now, sample: sample}
			t.roles[j.Role]++
			fits = fits && t.slots.Admit(now, j.BodySize)
			if fits {
				t.queue.Add(j.Key, j)
				admitted = append(admitted, j)
				continue
			}
			// The key's turn was used, so it must be woken as if the job had been queued.
			t.keys.Claim(j.Key)
			t.keys.Drop(j.Key)
			t.scheduler.config.GiveBack(t.conclude(now, j, lease.Outcome{Ref: j.Ref, Fate: lease.Released}))
		}
	}
	t.slots.Unreserve(grant.Jobs - len(admitted))
	return admitted
}

// Loaded starts what it can of the admitted jobs, and gives back those that have no payload.
func (t *Target) Loaded(jobs []*Job, payloads map[int64]*lease.Payload) {
	now := t.lock()
	defer t.unlock()
	failed := map[*Job]bool{}
	for _, j := range jobs {
		j.Payload = payloads[j.ID]
		if j.Loaded() {
			t.queue.Loaded(now, j.Key)
		} else {
			failed[j] = true
		}
	}
	if len(failed) > 0 {
		t.giveBack(now, t.queue.Remove(now, func(j *Job) bool { return failed[j] }))
		t.wantVisit()
	}
	t.startWaiting(now)
}

// Cancel gives back those of the jobs that have not started, which ends them. It returns the others, as far as we may have them open.
func (t *Target) Cancel(ids []int64) (maybeOpen []int64) {
	now := t.lock()
	defer t.unlock()
	canceled := make(map[int64]bool, len(ids))
	for _, id := range ids {
		canceled[id] = true
	}
	waiting := t.queue.Remove(now, func(j *Job) bool { return canceled[j.ID] })
	for _, j := range waiting {
		delete(canceled, j.ID)
	}
	t.giveBack(now, waiting)
	t.wantVisit()
	if t.slots.Open() == 0 {
		return nil
	}
	for id := range canceled {
		maybeOpen = append(maybeOpen, id)
	}
	return maybeOpen
}

// Standing is what the claimer plans its next visit to a target by.
type Standing struct {
	// Claimed counts the jobs that have no outcome yet, and Waiting those of them that have not started.
	Claimed, Waiting int
	// Crowded is set if the process had no room for all that the target's limit allows,
	// and ShareUnusable if another dispatcher might make better use of our share.
	Crowded, ShareUnusable bool
}

// Standing says how the target stands.
func (t *Target) Standing() Standing {
	t.lock()
	defer t.unlock()
	waiting, _ := t.queue.Len()
	return Standing{Claimed: t.slots.Claimed(), Waiting: waiting, Crowded: t.slots.Crowded(), ShareUnusable: t.share.Unusable()}
}

// giveBack returns to the database jobs that have been taken out of the queue.
func (t *Target) giveBack(now time.Time, jobs []*Job) {
	for _, j := range jobs {
		t.slots.Drop(j.BodySize)
		t.scheduler.config.GiveBack(t.conclude(now, j, lease.Outcome{Ref: j.Ref, Fate: lease.Released}))
	}
}

// conclude ends a job's part in its key's limits, and returns the outcome to record.
func (t *Target) conclude(now time.Time, j *Job, outcome lease.Outcome) lease.Outcome {
	t.roles[j.Role]--
	if t.stored.PerKey.Ordered && j.Key != limits.WholeTarget {
		// Until the outcome is stored, the database can't say which job of the key is next.
		outcome.Landed = func() {
			now := t.lock()
			defer t.unlock()
			t.keys.Done(now, j.Key)
			t.free(j)
		}
	} else if t.keys.Done(now, j.Key) {
		t.free(j)
	}
	return outcome
}

func (t *Target) free(j *Job) {
	t.freed = append(t.freed, j)
	t.wantVisit()
}
