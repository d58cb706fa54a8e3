package limits

import (
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
)

const (
	// trialGap is the time between two rounds of trials for a target that gives no answer.
	trialGap = 250 * time.Millisecond
	// A backlog that has had no answer for stalledAfter lets trials pass.
	stalledAfter = time.Second
	// A target with manySlots hardly misses one.
	manySlots = 8
)

// doubt is the suspicion that an outage was no more than a run of bad jobs. It ends
// once TripAfter ordinary jobs have been answered, and the failed ones have had their retries.
type doubt struct {
	// symptom is the last outage's, or empty if there is no doubt.
	symptom Symptom
	// answers counts the ordinary jobs that have been answered since then.
	answers             int
	lastAnswer, retried dbtime.Time
}

func (d *doubt) raise(symptom Symptom) { d.symptom, d.answers = symptom, 0 }

func (d *doubt) answered(now dbtime.Time) {
	d.answers, d.lastAnswer = d.answers+1, now
	if d.answers >= TripAfter && now.After(d.retried) {
		d.symptom = ""
	}
}

// ExpectRetry says that a job whose request went unanswered for this long is due again at the given time.
func (b *Breaker) ExpectRetry(due dbtime.Time, took time.Duration) {
	// By then the retry has failed again, if it is going to.
	b.doubt.retried = dbtime.Later(b.doubt.retried, due.Add(2*took+stalledAfter))
}

// Trials says how many of the free slots a round of trials may take, and how long it is
// until the next round. The gap is 0 unless the backlog's own jobs are under suspicion.
func (b *Breaker) Trials(now dbtime.Time, free int) (jobs int, gap time.Duration) {
	symptom := b.doubt.symptom
	if b.Down() {
		symptom = b.outage.Symptom
	} else if now.Sub(b.doubt.lastAnswer) < stalledAfter {
		free = 0
	}
	half := max(0, free+1) / 2
	switch symptom {
	case Unanswered:
		return half, trialGap
	case Unavailable:
		return half, shortestProbeGap
	default:
		return 0, 0
	}
}

// SlotsForTrials is how many of the target's slots to keep from a backlog that may hang.
// Once the backlog is being answered that is one, and only where it costs little.
func (b *Breaker) SlotsForTrials(now time.Time, s *Slots) int {
	switch {
	case b.doubt.symptom != Unanswered || s.limit < 2:
		return 0
	case b.doubt.answers < TripAfter:
		return max(1, s.limit/manySlots)
	case s.limit >= manySlots && s.pace(now) < float64(s.limit):
		// For a quicker target, to claim fewer jobs than its limit would stop any from being claimed ahead.
		return 1
	default:
		return 0
	}
}
