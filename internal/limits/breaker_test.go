package limits

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
)

var db0 = dbtime.Of(t0)

func fail(b *Breaker, first, jobs int, symptom Symptom) (down bool) {
	for id := range jobs {
		down = b.Failed(db0, Failure{Job: int64(first + id), Started: db0, Symptom: symptom})
	}
	return down
}

func TestABreakerOpensOnlyForManyDifferentJobsInARow(t *testing.T) {
	var b Breaker
	for range 50 {
		fail(&b, 0, TripAfter-1, Unanswered)
	}
	b.Answered(db0, 999, Ordinary)
	if fail(&b, 100, TripAfter-1, Unanswered) {
		t.Fatal("too few jobs opened it")
	}
	b.Answered(db0, 999, Ordinary)
	if fail(&b, 0, TripAfter-1, Unanswered) || fail(&b, 100, TripAfter-1, Unanswered) {
		t.Fatal("jobs that failed before an answer opened it")
	}
	if fail(&b, 0, TripAfter-1, Unreachable) {
		t.Fatal("a job counted twice in one run")
	}
	b.Answered(db0, 999, Ordinary)
	if fail(&b, 0, TripAfter-1, Unreachable) || !fail(&b, 100, 1, Unreachable) {
		t.Fatal("it should open as the tenth job gets no connection")
	}
}

func TestABreakerOpensAgainForJobsThatFailedInAnOutage(t *testing.T) {
	var b Breaker
	fail(&b, 0, 60, Unanswered)
	if b.Answered(db0, 0, Probe); b.Down() || !fail(&b, 1, 59, Unanswered) {
		t.Error("it should close for the answer, and open again")
	}
}

func TestProbesSlowToUnderAMinuteApartAndTrafficRampsUp(t *testing.T) {
	var b Breaker
	fail(&b, 0, TripAfter, Unanswered)
	now, longest := db0, time.Duration(0)
	for now.Sub(db0) < time.Hour {
		open, wait := b.Allow(now)
		if open != 0 || wait < longest || wait > time.Minute {
			t.Fatalf("%d may be open, and the probe is in %v", open, wait)
		}
		now, longest = now.Add(wait), wait
		if open, _ := b.Allow(now); open != 1 || !b.Failed(now, Failure{Started: now, Role: Probe}) {
			t.Fatalf("%d probes may be open", open)
		}
	}
	if b.Answered(now, 1, Ordinary); !b.Down() {
		t.Fatal("a request from before the outage ended it")
	}
	b.Answered(now, 1, Probe)
	for want := 1; want <= 4096; want *= 2 {
		open, wait := b.Allow(now)
		if now = now.Add(wait); open != want {
			t.Fatalf("%d may be open, want %d", open, want)
		}
	}
	if _, wait := b.Allow(now.Add(time.Minute)); wait != 0 {
		t.Error("the ramp doesn't end")
	}
}

func TestAChangeStandsOnlyOnTheOutageThatItWasMadeTo(t *testing.T) {
	var b Breaker
	expect := func(want Outage, changed bool) {
		t.Helper()
		if got, c := b.Outage(); !got.equal(want) || c != changed {
			t.Fatalf("got %v (changed: %v), want %v (%v)", got, c, want, changed)
		}
	}
	fail(&b, 0, TripAfter, Unanswered)
	b.Observe(db0, Outage{})
	expect(Outage{Since: db0, NextProbe: db0.Add(time.Second)}, true)

	theirs := Outage{Since: db0.Add(-time.Second), NextProbe: db0}
	b.Observe(db0, theirs)
	expect(theirs, false)

	b.Answered(db0, 1, Probe)
	b.Observe(db0, theirs)
	expect(Outage{}, true)
	b.Confirm(Outage{})
	expect(Outage{}, false)
}

func TestNewJobsAreTriedWhileTheBacklogMayBeAtFault(t *testing.T) {
	for symptom, want := range map[Symptom]int{Unanswered: 32, Unavailable: 32, Unreachable: 0, Unsent: 0} {
		var b Breaker
		expect := func(when string, want int) {
			t.Helper()
			if jobs, gap := b.Trials(db0, 64); jobs != want || (gap > 0) != (want > 0) || gap > time.Second {
				t.Errorf("%s, %s: %d trials, %v apart; want %d", symptom, when, jobs, gap, want)
			}
		}
		expect("before", 0)
		fail(&b, 0, TripAfter, symptom)
		expect("in the outage", want)
		for job := range int64(2 * TripAfter) {
			b.Answered(db0, job, Trial)
		}
		expect("after only new jobs were answered", want)
		if keeps := b.SlotsForTrials(t0, slotsOf(NewCapacity(defaults), 2)) > 0; keeps != (symptom == Unanswered) {
			t.Errorf("%s: it keeps a slot: %v", symptom, keeps)
		}
		for job := range int64(TripAfter) {
			b.Answered(db0, job, Ordinary)
		}
		expect("after the backlog was answered", 0)
	}
}

func TestTheBacklogIsDoubtedUntilItsFailedJobsHaveHadTheirRetries(t *testing.T) {
	var b Breaker
	fail(&b, 0, TripAfter, Unanswered)
	b.ExpectRetry(db0.Add(time.Minute), 0)
	b.Answered(db0, 100, Trial)
	for job := range int64(TripAfter) {
		b.Answered(db0, job, Ordinary)
	}
	p := NewCapacity(defaults)
	if jobs, _ := b.Trials(db0, 64); jobs != 0 || b.SlotsForTrials(t0, slotsOf(p, 2)) > 0 {
		t.Errorf("%d trials pass a backlog that is being answered, or half its slots are kept", jobs)
	}
	if jobs, _ := b.Trials(db0.Add(time.Minute), 64); jobs == 0 || b.SlotsForTrials(t0, slotsOf(p, 64)) != 1 {
		t.Error("the retries can hold up a new job")
	}
	b.Answered(db0.Add(2*time.Minute), 1, Ordinary)
	if _, gap := b.Trials(db0.Add(time.Hour), 64); gap != 0 || b.SlotsForTrials(t0, slotsOf(p, 64)) > 0 {
		t.Error("the doubt doesn't end")
	}
}

func TestProbesStayQuickWhileTheyCostOnlyFirstAttempts(t *testing.T) {
	var b Breaker
	fail(&b, 0, TripAfter, Unanswered)
	now := db0.Add(time.Hour)
	for affordable, want := range map[bool]time.Duration{true: shortestProbeGap, false: longestProbeGap} {
		b.Failed(now, Failure{Role: Probe, Started: now, Symptom: Unanswered, Affordable: affordable})
		if _, wait := b.Allow(now); wait != want {
			t.Errorf("the next probe is in %v, want %v", wait, want)
		}
	}
}

func TestATargetIsNotBlamedForTheTimeInWhichWeCouldNotSend(t *testing.T) {
	var b Breaker
	fail(&b, 0, TripAfter, Unsent)
	b.Failed(db0.Add(time.Hour), Failure{Role: Probe, Symptom: Unsent})
	b.Failed(db0.Add(61*time.Minute), Failure{Role: Probe, Symptom: Unreachable})
	if outage, _ := b.Outage(); outage.Blamed(db0.Add(61*time.Minute)) != time.Minute {
		t.Errorf("the outage is %+v", outage)
	}
}
