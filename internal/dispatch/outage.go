package dispatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/push"
	"github.com/sluice/sluice/internal/turns"
)

// watch tells the breaker of an attempt, and takes a failure that is put down to an outage off the job's count.
// The caller holds mu.
func (s *session) watch(o *outlet, d *delivery, r push.Result, outcome *lease.Outcome) {
	if !o.target.Breaker.On() || r.Interrupted {
		return
	}
	now := s.feed.Now()
	if !r.Down() {
		if o.breaker.Answered(now, d.ID, d.probe); d.probe {
			s.markReadyLocked(o)
		}
		return
	}
	failure := limits.Failure{Job: d.ID, Started: now.Add(-r.Duration), Reason: r.Error, Probe: d.probe, Unreached: r.Unreached}
	if r.Status != 0 {
		failure.Reason = fmt.Sprintf("it answered %d", r.Status)
	}
	if !o.breaker.Failed(now, failure) {
		return
	}
	o.gate.SetLimit(0)
	s.markReadyLocked(o)
	outage, _ := o.breaker.Outage()
	switch {
	case slices.Contains(o.target.Retry.GiveUpOn, r.Status):
	case min(now.Sub(outage.Since), now.Sub(d.payload.FirstDue)) >= time.Duration(o.target.Breaker.GiveUpAfter):
		// giveUp would never find a job that is always out as a probe.
		outcome.Fate = lease.Dead
	case d.probe:
		// The next probe is another job, in case this one fails by its own fault.
		outcome.Fate, outcome.Wait = lease.Postponed, 0
	default:
		outcome.Fate = lease.Released
	}
}

// giveUp starts to make dead the jobs that have waited out an outage's limit, if it is time. The caller holds mu.
func (s *session) giveUp(ctx context.Context, v *visit) {
	if !v.breaker.Down() || !s.holding(v.outlet) || s.stopping || v.target.Paused {
		return
	}
	outage, _ := v.breaker.Outage()
	limit := v.target.Breaker.GiveUpAfter
	if wait := max(outage.Since.Add(time.Duration(limit)).Sub(v.at), v.nextGiveUp.Sub(v.at)); wait > 0 {
		v.returnIn(wait)
		return
	}
	o := v.outlet
	o.nextGiveUp = turns.Never
	s.working.Go(func() {
		why := fmt.Sprintf("gave up: its target was down for %s: %s", limit, outage.Reason)
		// It reads every waiting job, so it is done only often enough to be 1% late.
		pause := max(time.Second, time.Duration(limit)/100)
		if err := s.lease.GiveUp(ctx, o.name, time.Duration(limit), why); err != nil {
			s.trouble.Report("giving up on the jobs of target "+o.name, err)
			pause = time.Second
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		o.nextGiveUp = s.feed.Now().Add(pause)
		s.markReadyLocked(o)
	})
}
