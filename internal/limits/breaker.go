package limits

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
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

// Symptom is how a request found its target down.
type Symptom string

const (
	// Unsent means that the dispatcher lacked something to send it with.
	Unsent Symptom = "unsent"
	// Unreachable means that it got no connection.
	Unreachable Symptom = "unreachable"
	// Unavailable means that the target turned it away, which may be because of the job.
	Unavailable Symptom = "unavailable"
	// Unanswered means that the handler may have run, and that the job may be why no answer came.
	Unanswered Symptom = "unanswered"
)

// Role is why a job was claimed.
type Role uint8

const (
	// Ordinary jobs stop in an outage.
	Ordinary Role = iota
	// Probe is the one waiting job at a time that looks whether an outage is over.
	Probe
	// Trial is a new job that goes ahead of a backlog whose own jobs may be all that is wrong.
	Trial
)

// Outage is a time in which a target is down. The zero value is none.
type Outage struct {
	Since     dbtime.Time `json:"since"`
	NextProbe dbtime.Time `json:"next_probe"`
	// Reason and Symptom are those of the last probe.
	Reason  string  `json:"reason"`
	Symptom Symptom `json:"symptom"`
	// LastUnsent is when a probe last failed through a fault of ours.
	LastUnsent dbtime.Time `json:"last_unsent,omitzero"`
}

func (o Outage) equal(p Outage) bool { return o.Since.Equal(p.Since) && o.NextProbe.Equal(p.NextProbe) }

// Blamed is how long the outage has been the target's fault.
func (o Outage) Blamed(now dbtime.Time) time.Duration {
	return now.Sub(dbtime.Later(o.Since, o.LastUnsent))
}

// Breaker is one dispatcher's view of whether a target is down. Any dispatcher may begin an outage, and
// stores it for the others; the target's leader then probes, and ends it.
// The zero value is closed.
type Breaker struct {
	outage, stored Outage
	ended          dbtime.Time

	// streak counts the different jobs that have failed since the last answer, which began this run.
	streak, run int
	// suspects has the run in which a job last failed, outside an outage.
	suspects map[int64]int

	doubt doubt
}

// Failure is a request that found its target down.
type Failure struct {
	Job     int64
	Role    Role
	Started dbtime.Time
	Reason  string
	Symptom Symptom
	// Affordable is set if it was only the first of the job's attempts.
	Affordable bool
}

// Down reports whether there is an outage.
func (b *Breaker) Down() bool { return !b.outage.Since.IsZero() }

// Outage returns the outage as we see it, and whether that is yet to be stored.
func (b *Breaker) Outage() (outage Outage, changed bool) { return b.outage, !b.outage.equal(b.stored) }

// Observe takes in what is stored. A change of ours stands only if it was made to that same outage.
func (b *Breaker) Observe(now dbtime.Time, stored Outage) {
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
func (b *Breaker) Reset(now dbtime.Time) {
	b.set(now, Outage{})
	b.suspects, b.streak, b.doubt = nil, 0, doubt{}
}

func (b *Breaker) set(now dbtime.Time, outage Outage) {
	if b.Down() && outage.Since.IsZero() {
		b.ended, b.streak, b.run = now, 0, b.run+1
		b.doubt.raise(b.outage.Symptom)
	}
	b.outage = outage
}

// Answered records that the target has shown itself to be up.
func (b *Breaker) Answered(now dbtime.Time, job int64, role Role) {
	delete(b.suspects, job)
	b.streak, b.run = 0, b.run+1
	if role != Ordinary {
		b.set(now, Outage{})
	} else {
		b.doubt.answered(now)
	}
}

// Failed records a failure, and reports whether the target is down.
func (b *Breaker) Failed(now dbtime.Time, f Failure) (down bool) {
	// A job that fails on both sides of an answer is probably at fault itself. Such jobs must not add up to an outage.
	run, suspect := b.suspects[f.Job]
	counts := !suspect || (f.Symptom == Unreachable || f.Symptom == Unsent) && run != b.run
	switch {
	case b.Down() && f.Role == Probe:
		gap := min(max(f.Started.Sub(b.outage.Since)/2, shortestProbeGap), longestProbeGap)
		if f.Symptom == Unanswered && f.Affordable {
			gap = shortestProbeGap // Among the jobs that have not been tried there may be good ones.
		}
		b.outage.NextProbe, b.outage.Reason, b.outage.Symptom = f.Started.Add(gap), f.Reason, f.Symptom
		if f.Symptom == Unsent {
			b.outage.LastUnsent = now
		}
	case !b.Down():
		if b.suspects == nil || len(b.suspects) >= maxSuspects {
			b.suspects = map[int64]int{}
		}
		b.suspects[f.Job] = b.run
		if counts {
			b.streak++
		}
		if b.streak >= TripAfter {
			b.outage = Outage{Since: now, NextProbe: now.Add(shortestProbeGap), Reason: f.Reason, Symptom: f.Symptom}
		}
	}
	return b.Down()
}

// Allow returns how many jobs may be claimed, trials aside, and how long until that is more, or 0.
// In an outage it counts only probes.
func (b *Breaker) Allow(now dbtime.Time) (jobs int, wait time.Duration) {
	if b.Down() {
		wait = b.outage.NextProbe.Sub(now)
		if wait > 0 {
			return 0, wait
		}
		return 1, 0
	}
	if since := max(0, now.Sub(b.ended)); since < rampSteps*rampStep {
		return 1 << (since / rampStep), rampStep - since%rampStep
	}
	return math.MaxInt32, 0
}
