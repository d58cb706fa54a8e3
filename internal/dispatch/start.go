package dispatch

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/target"
)

// keepWorker is how long a worker waits for another job. A new one would have to grow its stack again.
const keepWorker = 100 * time.Millisecond

// task is a job that has a slot, and its target as it was then.
type task struct {
	outlet   *outlet
	target   *target.Target
	delivery *delivery
}

// startWaiting gives a worker each waiting job that has a slot. The caller holds mu.
func (s *session) startWaiting(ctx context.Context, o *outlet) {
	for d := s.next(ctx, o); d != nil; d = s.next(ctx, o) {
		next := task{o, o.target, d}
		select {
		case s.idleWorkers <- next:
		default:
			s.working.Go(func() { s.worker(ctx, next) })
		}
	}
}

func (s *session) worker(ctx context.Context, next task) {
	idle := time.NewTimer(keepWorker)
	defer idle.Stop()
	for {
		s.work(ctx, next.outlet, next.target, next.delivery)
		idle.Reset(keepWorker)
		select {
		case next = <-s.idleWorkers:
		case <-idle.C:
			return
		}
	}
}

// next takes the job whose turn it is, if it may start now. The caller holds mu.
func (s *session) next(ctx context.Context, o *outlet) *delivery {
	for {
		d, now := s.startable(ctx, o)
		if d == nil {
			return nil
		}
		if !s.deferred(o, d, now) {
			o.gate.Start()
			o.line.Start(now)
			return d
		}
	}
}

// startable returns the job whose turn it is, and the time, if its limits let it start. The caller holds mu.
func (s *session) startable(ctx context.Context, o *outlet) (d *delivery, now time.Time) {
	d, at, ok := o.line.Next()
	// After the process has stood still, this may run before the lease's own timer does.
	if !ok || ctx.Err() != nil || !s.lease.Valid() || o.stopped(d) {
		return nil, now
	}
	// A slow rate's job starts even now, since its token has been stored as spent.
	if s.stopping && !o.flow.Slow() {
		return nil, now
	}
	if now = time.Now(); at.After(now) {
		s.startAt(ctx, o, at)
		return nil, now
	}
	// What was stored for a slow rate doesn't cover so late a start. The next visit gives the job back.
	late := o.flow.Slow() && now.Sub(d.claimed) > limits.Notice
	if late || !o.gate.Vacant() {
		return nil, now
	}
	return d, now
}

// startAt has startWaiting called no later than the given time. The caller holds mu.
func (s *session) startAt(ctx context.Context, o *outlet, at time.Time) {
	if !o.startsAt.IsZero() && !o.startsAt.After(at) {
		return
	}
	if o.startsAt = at; o.starter != nil {
		o.starter.Reset(time.Until(at))
		return
	}
	o.starter = time.AfterFunc(time.Until(at), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		o.startsAt = time.Time{}
		s.startWaiting(ctx, o)
	})
}

// work delivers d, and then whatever waits for its slot.
func (s *session) work(ctx context.Context, o *outlet, t *target.Target, d *delivery) {
	for d != nil {
		callbacks := s.callbacksOf(o, t, d.payload)
		outcome, result := s.deliver(ctx, t, d, callbacks)
		done, now := d, time.Now()

		s.mu.Lock()
		if t.Deleted && outcome.Fate == lease.Released {
			o.unresolved = max(o.unresolved, d.ID)
		}
		if d.role != limits.Ordinary {
			s.markReadyLocked(o)
		}
		// An answer from before the target was resumed or moved says nothing of it now.
		if result.Duration > 0 && t.Clearings == o.target.Clearings {
			s.heedPressure(o, d, result, now)
			s.watch(o, d, result, &outcome)
		}
		if t = o.target; (outcome.Fate == lease.Retry || outcome.Fate == lease.Postponed) && d.ID <= t.LastOrphan {
			outcome.Fate = lease.Canceled
		}
		if callbacks != nil {
			callbacks.settle(&outcome)
		}
		s.countAttempt(&o.use, d, &outcome)
		s.record(o, d, outcome, now)
		o.gate.Finish(now, d.BodySize, result.Duration, result.TimedOut)
		if d = s.next(ctx, o); d == nil && o.startsAt.IsZero() || !o.gate.Stocked(now) {
			s.markReadyLocked(o)
		}
		s.mu.Unlock()
		s.logAttempt(ctx, t, done, outcome)
	}
}
