package push

import (
	"math"
	"slices"
	"time"
)

// Policy says when a job is tried again.
type Policy struct {
	MaxAttempts            int
	MinBackoff, MaxBackoff time.Duration
	// GiveUpOn lists statuses that make a job dead at once.
	GiveUpOn []int
}

// Verdict is what an attempt means for its job.
type Verdict int

const (
	// Succeeded means a 2xx status, whatever became of the body.
	Succeeded Verdict = iota
	// Retry means that the attempt failed and another is due after a wait.
	Retry
	// Dead means that the attempt failed and was the last.
	Dead
	// Interrupted means that Sluice cut the attempt, so it doesn't count.
	Interrupted
)

// Judge returns the verdict on an attempt, counted from 1, and for Retry the
// wait before the next. The caller draws jitter uniformly from [0, 1).
func (p Policy) Judge(r Result, attempt int, jitter float64) (Verdict, time.Duration) {
	switch {
	case r.Status >= 200 && r.Status <= 299:
		return Succeeded, 0
	case r.Interrupted:
		return Interrupted, 0
	case attempt >= p.MaxAttempts || slices.Contains(p.GiveUpOn, r.Status):
		return Dead, 0
	default:
		return Retry, max(p.backoff(attempt, jitter), r.RetryAfter)
	}
}

// backoff doubles with each attempt, give or take 20%, up to MaxBackoff. It
// works in floating point, where doubling does not wrap round.
func (p Policy) backoff(attempt int, jitter float64) time.Duration {
	limit := float64(p.MaxBackoff)
	// Capping before the jitter too keeps long-failing jobs from falling in step.
	wait := min(math.Ldexp(float64(p.MinBackoff), min(attempt-1, 64)), limit) * (0.8 + 0.4*jitter)
	if wait >= limit {
		return p.MaxBackoff
	}
	return time.Duration(wait)
}
