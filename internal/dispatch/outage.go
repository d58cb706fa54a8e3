package dispatch

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/push"
	"github.com/sluice/sluice/internal/turns"
)

// An outlet remembers this many arrivals for trials: a few from before any trouble, and more during it.
const calmArrivals, troubledArrivals = 16, 256

// symptom sorts a result that is Down.
func symptom(r push.Result) limits.Symptom {
	switch {
	case r.OurFault:
		return limits.Unsent
	case r.Unreached:
		return limits.Unreachable
	case r.Status == http.StatusServiceUnavailable:
		return limits.Unavailable
	default:
		return limits.Unanswered
	}
}

// watch tells the breaker of an attempt. In an outage it takes the failure off
// the job's count, unless the handler may have run. The caller holds mu.
func (s *session) watch(o *outlet, d *delivery, r push.Result, outcome *lease.Outcome) {
	if !o.target.Breaker.On() || r.Interrupted {
		return
	}
	now := s.feed.Now()
	if !r.Down() {
		o.breaker.Answered(now, d.ID, d.role)
		return
	}
	failure := limits.Failure{
		Job: d.ID, Role: d.role, Started: now.Add(-r.Duration), Reason: r.Error, Symptom: symptom(r),
		Attempt: d.Attempt, RetryIn: outcome.Wait,
	}
	if r.Status != 0 {
		failure.Reason = fmt.Sprintf("it answered %d", r.Status)
	}
	wasDown := o.breaker.Down()
	if !o.breaker.Failed(now, failure) {
		return
	}
	if !wasDown {
		o.gate.SetLimit(0) // Until the next visit has settled who the holder is.
	}
	ours := failure.Symptom == limits.Unsent
	o.probeFailed = o.probeFailed || d.role == limits.Probe && !ours
	s.markReadyLocked(o)
	outage, _ := o.breaker.Outage()
	switch {
	case slices.Contains(o.target.Retry.GiveUpOn, r.Status):
	case !ours && min(outage.Blamed(now), now.Sub(d.payload.FirstDue)) >= time.Duration(o.target.Breaker.GiveUpAfter):
		// giveUp would never find a job that is always out as a probe.
		outcome.Fate = lease.Dead
	case failure.Symptom != limits.Unanswered:
		outcome.Fate = lease.Released
	}
}

// breakerRoom is how many more jobs the breaker lets the visit claim, trials aside. The caller holds mu.
func (v *visit) breakerRoom(now time.Time) int {
	allowed, wait := v.breaker.Allow(v.at)
	v.returnIn(wait)
	if v.breaker.Down() {
		// A request from before the outage may last for hours, so only probes count.
		return max(0, allowed-v.roles[limits.Probe])
	}
	if v.breaker.KeepsSlot(now, v.gate) {
		allowed = min(allowed, v.gate.Limit()-1)
	}
	return max(0, allowed-(v.gate.Held()-v.roles[limits.Trial]))
}

// offerTrials offers up to most new jobs ahead of a backlog that may consist of bad ones,
// if it is time for that, and reports whether it did. The caller holds mu.
func (v *visit) offerTrials(now time.Time, most int) bool {
	jobs, gap := v.breaker.Trials(v.at, v.gate.Limit()-v.gate.Held())
	if gap == 0 || !v.backlog.HasRecent() {
		return false
	}
	if wait := v.lastTrials.Add(gap).Sub(now); wait > 0 {
		v.returnIn(wait)
		return false
	}
	v.returnIn(gap)
	asked := v.gate.Reserve(now, min(jobs, most))
	if v.offers = v.backlog.Trials(v.name, v.at, asked, v.terms(now)); len(v.offers) == 0 {
		v.gate.Unreserve(asked)
		return false
	}
	v.asked, v.role, v.lastTrials = asked, limits.Trial, now
	return true
}

// note remembers an arrival for trials.
func (s *session) note(o *outlet, a lease.Arrival) {
	s.mu.Lock()
	defer s.mu.Unlock()
	keep := calmArrivals
	if _, gap := o.breaker.Trials(a.LastDue, 0); gap > 0 {
		keep = troubledArrivals
	}
	o.backlog.Note(a, keep)
}

// giveUp starts to make dead the jobs that have waited out an outage's limit. It does so only
// on a failed probe, since nobody may have looked at the target for a long time. The caller holds mu.
func (s *session) giveUp(ctx context.Context, v *visit) {
	outage, _ := v.breaker.Outage()
	limit := v.target.Breaker.GiveUpAfter
	due := v.probeFailed && v.breaker.Down() && outage.Blamed(v.at) >= time.Duration(limit) && v.at.After(v.nextGiveUp)
	if v.probeFailed = false; !due || s.stopping {
		return
	}
	o := v.outlet
	o.nextGiveUp = turns.Never
	s.working.Go(func() {
		why := fmt.Sprintf("gave up: its target was down for %s: %s", limit, outage.Reason)
		// It reads every waiting job, so it is done only often enough to be 1% late.
		pause := time.Duration(limit) / 100
		if err := s.lease.GiveUp(ctx, o.name, time.Duration(limit), why); err != nil {
			s.Trouble.Report("giving up on the jobs of target "+o.name, err)
			pause = 0
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		o.nextGiveUp = s.feed.Now().Add(pause)
	})
}
