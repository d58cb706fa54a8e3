package scheduler

import (
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// KeepIdle is how long a target with nothing to do keeps its share, and is remembered.
const KeepIdle = time.Minute

// Target is the state of one target that has work. Its exported methods take the scheduler's lock, and the others need it.
type Target struct {
	scheduler *Scheduler
	name      string
	// stored is the target as it was last read.
	stored *target.Target
	// wanting is set while the target is in the scheduler's list of that name.
	wanting  bool
	lastBusy time.Time

	share *limits.Share
	// allowed is how many requests our share let us open when it was last settled.
	allowed int
	// caughtUp is set once the claimer has read all that the last leader did.
	caughtUp bool

	slots *limits.Slots
	keys  limits.KeyLimits
	queue *limits.StartQueue[*Request]
	// fills has, by key, how many jobs like its last ones would fill a batch, where that is below max_jobs.
	fills map[string]int
	// claimedEach is how many jobs the last claim found for each request.
	claimedEach int
	// lastSweep is when the queue was last searched for jobs that have waited too long.
	lastSweep time.Time
	// starter goes off at startsAt, unless that is zero, to start a job that waits for a rate.
	starter  *time.Timer
	startsAt time.Time
	// freed are the keys that the claimer may claim for again.
	freed []Freed
	// unsavedHolds are those that the other dispatchers have yet to be told of, by key.
	unsavedHolds map[string]lease.Hold

	// parked has the attempts that are being finished later, and parking counts those that the database may not have yet.
	parked  map[lease.Ref]*parkedAttempt
	parking int

	breaker limits.Breaker
	// roles counts the requests of each role.
	roles      [limits.Trial + 1]int
	lastTrials time.Time
	// answeredArrivals are those that have earned more trials.
	answeredArrivals []lease.Arrival
	// probeFailed is set from a probe's failure to the next TakeGiveUp.
	probeFailed bool
	// nextGiveUp is when to look again for jobs that have waited too long for a target that is down.
	nextGiveUp dbtime.Time
}

// Add begins to keep a target's state. Call Follow before anything is claimed for it.
func (s *Scheduler) Add(name string) *Target {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &Target{scheduler: s, name: name, share: limits.NewShare(name, s.config.Dispatcher), slots: s.capacity.NewSlots()}
	t.queue = limits.NewStartQueue[*Request](&t.keys)
	s.targets[name] = t
	return t
}

// Forget drops the target's state if it has been idle for KeepIdle and has no share, and reports whether it did.
func (t *Target) Forget() bool {
	now := t.lock()
	defer t.unlock()
	if t.slots.Claimed() > 0 || t.share.InLedger() || now.Sub(t.lastBusy) < KeepIdle {
		return false
	}
	delete(t.scheduler.targets, t.name)
	return true
}

// Follow makes the target go by these settings. It reports whether they say that its holds and its outage were cleared.
func (t *Target) Follow(stored *target.Target) (cleared bool) {
	now := t.lock()
	defer t.unlock()
	old := t.stored
	wasShared := old != nil && t.shared()
	t.stored, t.keys.Rules, t.nextGiveUp = stored, rulesOf(stored), dbtime.Time{}
	// A job that is claimed ahead would wait for a slot that a 202 keeps, or start before a more urgent one.
	t.slots.NoneAhead = stored.FinishLater > 0 || stored.RanksAcrossKeys()
	if old == nil {
		return false
	}
	cleared = stored.Clearings != old.Clearings
	if cleared {
		t.breaker.Reset(t.databaseNow())
		t.keys.ClearHolds()
		t.unsavedHolds = nil
	}
	batchesDiffer := stored.Batch != old.Batch || stored.Batch.On() && stored.LastOrphan != old.LastOrphan
	if rulesOf(stored) != rulesOf(old) || stored.PerKey != old.PerKey || batchesDiffer || t.shared() && !wasShared {
		t.fills, t.claimedEach = nil, 0
		t.allowed = 0 // Until its share has been settled under the new limits.
		t.applyLimit(now)
		t.giveBack(now, t.queue.Remove(now, every))
	}
	return cleared
}

func rulesOf(t *target.Target) limits.Rules {
	rules := limits.Rules{Rate: rateOf(t.Rate), KeyRate: rateOf(t.PerKey.Rate), KeyConcurrency: t.PerKey.Concurrency, FinishesLater: t.FinishLater > 0}
	if t.PerKey.Ordered {
		rules.KeyConcurrency = 1
	}
	return rules
}

func rateOf(r target.Rate) limits.Rate {
	if r == (target.Rate{}) {
		return limits.Rate{}
	}
	return limits.NewRate(r.Limit, time.Duration(r.Per), r.Burst)
}

// applyLimit is the one place that sets how many requests may be open. Call it when anything that it reads has changed.
func (t *Target) applyLimit(now time.Time) {
	limit := t.besideParked(t.allowed)
	leads := t.share.Leads() && t.caughtUp
	if t.needsLeader() && !leads || t.keys.HoldLeft(now) > 0 {
		limit = 0
	}
	t.slots.SetLimit(limit)
}

// wantVisit asks the claimer to look at the target again.
func (t *Target) wantVisit() {
	if !t.wanting {
		t.wanting = true
		t.scheduler.wanting = append(t.scheduler.wanting, t.name)
		t.scheduler.signal()
	}
}

// lock takes the scheduler's lock, and returns the time.
func (t *Target) lock() time.Time {
	t.scheduler.mu.Lock()
	return time.Now()
}

func (t *Target) unlock() { t.scheduler.mu.Unlock() }

func (t *Target) databaseNow() dbtime.Time { return t.scheduler.config.DatabaseNow() }
