package scheduler

import (
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/push"
)

// Request is one HTTP request that may start now. It has one slot, whatever the number of its jobs.
type Request struct {
	// Target is as it was when the request got its slot.
	Target *target.Target
	Jobs   []*Job

	from *Target
	// alone spares a request of one job an allocation.
	alone [1]*Job
}

// Void reports whether there is nothing to send, because the target that the jobs were meant for has been deleted.
func (r *Request) Void() bool { return r.Target.Deleted || r.Jobs[0].ID <= r.Target.LastOrphan }

// Finish ends the request, which began at the given time. It appends its jobs' outcomes, for the caller
// to record, and returns the request that takes over its slot, if there is one. A void request has no result.
func (r *Request) Finish(started time.Time, result push.Result, outcomes []lease.Outcome) (_ []lease.Outcome, next *Request) {
	t := r.from
	now := t.lock()
	defer t.unlock()
	databaseNow := t.databaseNow()

	var outage limits.Outage
	// An answer from before the target was resumed or moved says nothing of it now.
	if result.Duration > 0 && r.Target.Clearings == t.stored.Clearings {
		t.heedPressure(now, r, result)
		outage = t.tellBreaker(now, databaseNow, r, result)
	}
	t.slots.Finish(now, result.Duration, result.TimedOut)
	for _, j := range r.Jobs {
		fate, wait := Decide(Case{
			Job: j, Result: result, Outage: outage,
			AtStart: r.Target, AtEnd: t.stored, Now: databaseNow, Jitter: rand.Float64(),
		})
		if fate == lease.Retry && result.Down() && symptomOf(result) == limits.Unanswered {
			t.breaker.ExpectRetry(databaseNow.Add(wait), result.Duration)
		}
		outcome := lease.Outcome{Ref: j.Ref, Fate: fate, Wait: wait}
		if !r.Void() {
			outcome.Attempt = attemptOf(j, started, result)
		}
		t.slots.Drop(j.BodySize)
		outcomes = append(outcomes, t.conclude(now, j, outcome))
	}

	next = t.nextRequest(now)
	slotIsIdle := next == nil && t.startsAt.IsZero()
	if slotIsIdle || !t.slots.EnoughWaiting(now) || r.Jobs[0].Role != limits.Ordinary {
		t.wantVisit()
	}
	return outcomes, next
}

func attemptOf(j *Job, started time.Time, result push.Result) lease.Attempt {
	return lease.Attempt{
		Number: j.Attempt, Started: started, Duration: result.Duration, URL: result.URL,
		Status: result.Status, Location: result.Location, Error: result.Error,
		Response: result.Response, Truncated: result.Truncated,
	}
}

// startWaiting sends every request that may start.
func (t *Target) startWaiting(now time.Time) {
	for r := t.nextRequest(now); r != nil; r = t.nextRequest(time.Now()) {
		t.scheduler.config.Send(r)
	}
}

// nextRequest opens a request for the job whose turn it is, if that may start now.
func (t *Target) nextRequest(now time.Time) *Request {
	for {
		j := t.startable(now)
		if j == nil {
			return nil
		}
		if t.putOffByURL(now, j) {
			continue
		}
		t.slots.Start()
		t.queue.Start(now)
		r := &Request{Target: t.stored, from: t, alone: [1]*Job{j}}
		r.Jobs = r.alone[:]
		return r
	}
}

// startable returns the job whose turn it is, if its limits let it start.
func (t *Target) startable(now time.Time) *Job {
	j, at, ok := t.queue.Next()
	if !ok || t.stoppedByOutage(j) || !t.scheduler.config.MayStart() {
		return nil
	}
	// A slow rate's job starts even in a shutdown, since its token has been stored as spent.
	if t.scheduler.stopping && !t.keys.Slow() {
		return nil
	}
	if at.After(now) {
		t.startAt(at)
		return nil
	}
	// A slow rate's checkpoint doesn't cover so late a start. Tidy gives the job back.
	late := t.keys.Slow() && now.Sub(j.claimedAt) > limits.LongestHandOver
	if late || !t.slots.Vacant() {
		return nil
	}
	return j
}

// startAt has startWaiting called no later than the given time.
func (t *Target) startAt(at time.Time) {
	if !t.startsAt.IsZero() && !t.startsAt.After(at) {
		return
	}
	t.startsAt = at
	if t.starter != nil {
		t.starter.Reset(time.Until(at))
		return
	}
	t.starter = time.AfterFunc(time.Until(at), func() {
		now := t.lock()
		defer t.unlock()
		t.startsAt = time.Time{}
		t.startWaiting(now)
	})
}
