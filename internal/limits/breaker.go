package limits

import (
	"math"
	"time"
)

const (
	// TripAfter is how many different jobs in a row must find a target down.
	TripAfter = 10
	// maxSuspects bounds the failed jobs that a Breaker remembers.
	maxSuspects = 1024

	// From one probe's start to the next is half of the outage so far, within these bounds.
	shortestProbeGap, longestProbeGap = time.Second, 50 * time.Second

	// After an outage a dispatcher opens one request, and twice as many after each rampStep.
	rampStep, rampSteps = 500 * time.Millisecond, 20
)

// Outage is a time in which a target is down. The zero value is none.
type Outage struct {
	Since     time.Time `json:"since"`
	NextProbe time.Time `json:"next_probe"`
	Reason    string    `json:"reason"`
}

func (o Outage) equal(p Outage) bool { return o.Since.Equal(p.Since) && o.NextProbe.Equal(p.NextProbe) }

// Breaker is one dispatcher's view of whether a target is down. Any dispatcher may begin an outage, and
// stores it for the others; the target's holder then probes, and ends it. All times are the database's.
// The zero value is closed.
type Breaker struct {
	outage, stored Outage
	ended          time.Time

	// streak counts the different jobs that have failed since the last answer, which began this run.
	streak, run int
	// suspects has the run in which a job last failed, outside an outage.
	suspects map[int64]int
}

// Failure is a request that found its target down.
type Failure struct {
	Job     int64
	Started time.Time
	Reason  string
	// Probe is set if it began during an outage, and Unreached if the target can't have seen the job.
	Probe, Unreached bool
}

// Down reports whether there is an outage.
func (b *Breaker) Down() bool { return !b.outage.Since.IsZero() }

// Outage returns the outage as we see it, and whether that is yet to be stored.
func (b *Breaker) Outage() (outage Outage, changed bool) { return b.outage, !b.outage.equal(b.stored) }

// Observe takes in what is stored. A change of ours stands only if it was made to that same outage.
func (b *Breaker) Observe(now time.Time, stored Outage) {
	if _, changed := b.Outage(); !changed || !stored.Since.Equal(b.stored.Since) {
		b.set(now, stored)
	}
	b.stored = stored
}

// Confirm says that we have stored an outage. Ours may have changed again since. It returns the one that was replaced.
func (b *Breaker) Confirm(stored Outage) (replaced Outage) {
	replaced, b.stored = b.stored, stored
	return replaced
}

// Reset ends the outage, if there is one, and forgets every failure.
func (b *Breaker) Reset(now time.Time) {
	b.set(now, Outage{})
	b.suspects, b.streak = nil, 0
}

func (b *Breaker) set(now time.Time, outage Outage) {
	if b.Down() && outage.Since.IsZero() {
		b.ended, b.streak, b.run = now, 0, b.run+1
	}
	b.outage = outage
}

// Answered records that the target has shown itself to be up.
func (b *Breaker) Answered(now time.Time, job int64, probe bool) {
	delete(b.suspects, job)
	if b.streak, b.run = 0, b.run+1; probe {
		b.set(now, Outage{})
	}
}

// Failed records a failure, and reports whether it is put down to an outage, and so doesn't count against the job.
func (b *Breaker) Failed(now time.Time, f Failure) (excused bool) {
	// A job that fails on both sides of an answer is probably at fault itself. Such jobs must not add up to an outage.
	run, suspect := b.suspects[f.Job]
	counts := !suspect || f.Unreached && run != b.run
	switch {
	case b.Down() && f.Probe:
		gap := min(max(f.Started.Sub(b.outage.Since)/2, shortestProbeGap), longestProbeGap)
		b.outage.NextProbe, b.outage.Reason = f.Started.Add(gap), f.Reason
	case !b.Down():
		if b.suspects == nil || len(b.suspects) >= maxSuspects {
			b.suspects = map[int64]int{}
		}
		if b.suspects[f.Job] = b.run; counts {
			b.streak++
		}
		if b.streak >= TripAfter {
			b.outage = Outage{now, now.Add(shortestProbeGap), f.Reason}
		}
	}
	return b.Down()
}

// Allow returns how many requests may be open, and how long until that is more, or 0.
// In an outage it counts only probes.
func (b *Breaker) Allow(now time.Time) (open int, wait time.Duration) {
	if b.Down() {
		if wait = b.outage.NextProbe.Sub(now); wait > 0 {
			return 0, wait
		}
		return 1, 0
	}
	if since := max(0, now.Sub(b.ended)); since < rampSteps*rampStep {
		return 1 << (since / rampStep), rampStep - since%rampStep
	}
	return math.MaxInt32, 0
}
