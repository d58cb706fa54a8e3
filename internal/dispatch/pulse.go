package dispatch

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/metrics"
)

const (
	// A pulse is stored once in each lease period, and at least this often.
	longestPulse = 15 * time.Second
	// busyPulse is the span of one that has attempts to tell of, so that the console is up to date.
	busyPulse = 5 * time.Second
	// claimSample is how many claims' times a pulse keeps.
	claimSample = 256
	// overdue is how long a job must have been due to count as waiting.
	overdue = time.Second
)

// countClaim notes a claim that has committed.
func (s *session) countClaim(offers []*lease.Offer, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pulse
	for _, offer := range offers {
		p.Claimed += len(offer.Jobs)
	}
	// Each claim has the same chance to be in the sample.
	if p.Claims++; p.Claims <= claimSample {
		p.ClaimTimes = append(p.ClaimTimes, took)
	} else if i := rand.IntN(p.Claims); i < claimSample {
		p.ClaimTimes[i] = took
	}
}

// countAttempt notes what followed an attempt, if one was made. The caller holds mu.
func (s *session) countAttempt(use *lease.TargetUse, d *delivery, o *lease.Outcome) {
	if o.Attempt.Number == 0 {
		return
	}
	if o.Fate == lease.Succeeded {
		use.Succeeded++
	} else {
		use.Failed++
	}
	p := &s.pulse
	switch o.Fate {
	case lease.Succeeded:
		p.Succeeded++
		metrics.Succeeded.Inc()
	case lease.Dead:
		p.Died++
		metrics.Died.Inc()
	case lease.Released, lease.Postponed:
		p.Interrupted++
		metrics.Interrupted.Inc()
	default:
		p.Retried++
		metrics.Failed.Inc()
	}
	delay := max(0, s.feed.Theirs(o.Attempt.Started).Sub(d.Due))
	p.Delay += delay.Seconds()
	metrics.QueueDelay.Observe(delay.Seconds())
	metrics.Delivery.Observe(o.Attempt.Duration.Seconds())
}

func (s *session) pulseDue(span time.Duration) bool {
	if span >= min(s.Lease, longestPulse) {
		return true
	}
	if span < busyPulse {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wasBusy || s.pulse.Claimed > 0 || s.pulse.Attempts() > 0
}

// beat starts to store a pulse, if it is time for one. The loop calls it.
func (s *session) beat(ctx, requests context.Context) error {
	span := time.Since(s.lastPulse)
	if !s.pulseDue(span) || !s.pulsing.TryLock() {
		return nil
	}
	s.lastPulse = time.Now()
	backlogs := map[string]*lease.Backlog{}
	s.mu.Lock()
	pulse := s.pulse
	s.pulse, pulse.Span, pulse.MaxOpen = lease.Pulse{}, span, s.capacity.Slots
	for name, o := range s.outlets {
		use := o.use
		if o.use, use.Open = (lease.TargetUse{}), o.gate.Open(); use != o.use {
			use.Name = name
			pulse.Targets = append(pulse.Targets, use)
		}
		if pulse.Open += use.Open; !o.target.Paused {
			backlogs[name] = &o.backlog
		}
	}
	s.mu.Unlock()
	s.wasBusy = len(pulse.Targets) > 0

	var err error
	if pulse.Oldest, err = s.lease.Oldest(ctx, backlogs, s.feed.Now().Add(-overdue)); err != nil {
		s.pulsing.Unlock()
		return err
	}
	s.working.Go(func() {
		defer s.pulsing.Unlock()
		ctx, cancel := context.WithTimeout(requests, dbTimeout)
		defer cancel()
		if err := s.lease.WritePulse(ctx, &pulse); err != nil && requests.Err() == nil {
			s.Trouble.Report("storing a pulse", err)
		}
	})
	return nil
}
