package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// maxVisits is the most outlets in one round.
const maxVisits = 100

// loop runs rounds until ctx ends, or the session is stopping and holds no job.
func (s *session) loop(ctx context.Context) {
	patience := db.Patience{Least: dbTimeout}
	pollTimer := time.NewTimer(0)
	defer pollTimer.Stop()
	for stopping := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-pollTimer.C:
		}

		s.mu.Lock()
		if s.stopping && !stopping {
			stopping = true
			for _, o := range s.outlets {
				s.markReadyLocked(o)
			}
		}
		drained := stopping && s.pool.Empty()
		poll := s.pollSoon || s.untilPoll() <= 0
		s.pollSoon = false
		s.mu.Unlock()
		if drained {
			return
		}

		err := patience.Try(ctx, func(bounded context.Context) error { return s.round(bounded, ctx, poll) })
		if err != nil {
			s.Trouble.Report("claiming jobs", err)
			_ = db.Sleep(ctx, errorPause) // The select sees an ended ctx.
			s.requestPoll()
		}
		pollTimer.Reset(s.untilPoll())
	}
}

// round brings the session up to date, and serves the outlets that are ready.
// The requests that it starts run under their own context.
func (s *session) round(ctx, requests context.Context, poll bool) error {
	if poll {
		if err := s.poll(ctx, requests); err != nil {
			return err
		}
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	if err := s.beat(ctx, requests); err != nil {
		return err
	}
	visits := s.takeReady()
	err := s.resolveTargets(ctx, visits)
	if err == nil {
		err = s.settleShares(ctx, visits)
	}
	if err == nil {
		err = s.claim(ctx, requests, visits)
	}
	for _, v := range visits {
		v.again = v.again || err != nil
		s.plan(v)
	}
	return err
}

// visit is one outlet's part in a round.
type visit struct {
	*outlet
	// at is the database's time for the visit.
	at time.Time
	// again is set if something passing was in the way, and the visit should be repeated soon.
	again bool
	// asked is how many jobs were reserved. offers may be there without any, as probes.
	asked  int
	offers []*lease.Offer
	role   limits.Role
	// pause, if not 0, is how long until a limit that was in the way is eased.
	pause time.Duration
}

// returnIn asks for another visit within this time, unless it is 0.
func (v *visit) returnIn(wait time.Duration) {
	if wait > 0 && (v.pause == 0 || wait < v.pause) {
		v.pause = wait
	}
}

// takeReady returns the outlets to visit, the starved ones first.
func (s *session) takeReady() []*visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	var visits []*visit
	at := s.feed.Now()
	enter := func(o *outlet) {
		// A timer may fire after its outlet was forgotten.
		if s.outlets[o.name] == o && !slices.ContainsFunc(visits, func(v *visit) bool { return v.outlet == o }) {
			visits = append(visits, &visit{outlet: o, at: at})
		}
	}
	n := min(len(s.starved), s.pool.Free(), maxVisits/2)
	for _, o := range s.starved[:n] {
		o.starved = false
		enter(o)
	}
	s.starved = s.starved[n:]

	n = min(len(s.ready), maxVisits-len(visits))
	for _, o := range s.ready[:n] {
		o.ready = false
		enter(o)
	}
	if s.ready = s.ready[n:]; len(s.ready) > 0 {
		s.signal()
	}
	return visits
}

// plan arranges an outlet's next visit. It gets one anyway when a job arrives, a
// request ends, or its target or its ledger changes.
func (s *session) plan(v *visit) {
	o, now, dbNow := v.outlet, time.Now(), s.feed.Now()
	s.mu.Lock()
	defer s.mu.Unlock()

	next, waiting := o.backlog.Next()
	// By the time that the visit went by: what has come due since needs a visit of its own.
	due := o.backlog.Due(v.at)
	wait := keepIdle
	switch {
	case v.again:
		wait = shortestPoll
	case v.asked > 0 && due && !slices.ContainsFunc(v.offers, func(offer *lease.Offer) bool { return !offer.Stuck }):
		o.stuckFor = min(2*o.stuckFor+time.Millisecond, 5*recheck)
		wait = o.stuckFor
	case len(v.offers) > 0 && due:
		o.stuckFor = 0
		s.markReadyLocked(o)
	case due && o.gate.Cramped() && o.gate.Held() == 0:
		if !o.starved {
			o.starved, s.starved = true, append(s.starved, o)
		}
		wait = 5 * recheck
	case due && o.share.Short():
		wait = recheck
	case due && o.gate.Cramped():
		wait = 5 * recheck
	case waiting && !due:
		// The cap bounds the error from a change in the database's clock.
		wait = min(next.Sub(dbNow), keepIdle)
	case !waiting && o.gate.Held() == 0 && !o.share.Held() && now.Sub(o.lastBusy) >= keepIdle:
		o.timer.Stop()
		delete(s.outlets, o.name)
		return
	}
	if jobs, _ := o.line.Len(); jobs > 0 {
		v.returnIn(recheck)
	}
	v.returnIn(max(wait, 1))
	o.timer.Reset(v.pause)
}
