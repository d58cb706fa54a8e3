package limits

import (
	"math"
	"time"
)

const (
	// defaultDepth is how much of a rate may be saved up, unless it has a burst of its own.
	defaultDepth = 20 * time.Millisecond

	// LongestHandOver is the longest that a hand-over may delay a rate. A bucket that refills more slowly
	// is stored before each start, as if that came this much later, and the start must not be later still.
	LongestHandOver = 5 * time.Second
)

// Rate is the shape of a token bucket. The zero value sets no limit.
//
// A bucket's whole state is the time at which it was, or would have been, empty. That
// doesn't depend on the rate, so it carries over when the rate is changed.
type Rate struct {
	// every is the time that one token takes to come, and depth the time that fills the bucket.
	every, depth time.Duration
}

// NewRate allows burst + T × limit/per starts in any span T. A burst of 0 is 20 ms of the rate, and at least 1.
func NewRate(limit int, per time.Duration, burst int) Rate {
	every := (per + time.Duration(limit-1)) / time.Duration(limit)
	if burst == 0 {
		return Rate{every, max(every, defaultDepth)}
	}
	return Rate{every, every * time.Duration(burst)}
}

// Slow reports whether the rate's buckets must be stored.
func (r Rate) Slow() bool { return r.every > LongestHandOver }

// level is emptyAt, moved up so that the bucket holds no more than its depth at the given time.
func (r Rate) level(emptyAt, now time.Time) time.Time { return later(emptyAt, now.Add(-r.depth)) }

// after is the time by which n tokens have come.
func (r Rate) after(emptyAt time.Time, n int) time.Time {
	return emptyAt.Add(r.every * time.Duration(n))
}

// room returns how many jobs, beyond those that wait, will soon have their tokens. With none, it says how long to wait.
func (r Rate) room(now, emptyAt time.Time, waiting int) (jobs int, wait time.Duration) {
	if r.every == 0 {
		return math.MaxInt32, 0
	}
	// Claiming ahead keeps a claim's own time from being lost to the rate, and doing it by halves keeps claims large.
	spare := now.Add(horizon).Sub(r.after(r.level(emptyAt, now), waiting))
	if least := max(r.every, horizon/2); spare < least {
		return 0, max(least-spare, horizon/20)
	}
	return int(min(spare/r.every, math.MaxInt32)), 0
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
