package limits

import (
	"testing"
	"time"
)

func fail(b *Breaker, first, jobs int, unreached bool) (excused bool) {
	for id := range jobs {
		excused = b.Failed(t0, Failure{Job: int64(first + id), Started: t0, Unreached: unreached})
	}
	return excused
}

func TestABreakerOpensOnlyForManyDifferentJobsInARow(t *testing.T) {
	var b Breaker
	for range 50 {
		fail(&b, 0, TripAfter-1, false)
	}
	b.Answered(t0, 999, false)
	if fail(&b, 100, TripAfter-1, false) {
		t.Fatal("too few jobs opened it")
	}
	b.Answered(t0, 999, false)
	if fail(&b, 0, TripAfter-1, false) || fail(&b, 100, TripAfter-1, false) {
		t.Fatal("jobs that failed before an answer opened it")
	}
	if fail(&b, 0, TripAfter-1, true) {
		t.Fatal("a job counted twice in one run")
	}
	b.Answered(t0, 999, false)
	if fail(&b, 0, TripAfter-1, true) || !fail(&b, 100, 1, true) {
		t.Fatal("it should open as the tenth job gets no connection")
	}
}

func TestABreakerOpensAgainForJobsThatFailedInAnOutage(t *testing.T) {
	var b Breaker
	fail(&b, 0, 60, false)
	if b.Answered(t0, 0, true); b.Down() || !fail(&b, 1, 59, false) {
		t.Error("it should close for the answer, and open again")
	}
}

func TestProbesSlowToUnderAMinuteApartAndTrafficRampsUp(t *testing.T) {
	var b Breaker
	fail(&b, 0, TripAfter, false)
	now, longest := t0, time.Duration(0)
	for now.Sub(t0) < time.Hour {
		open, wait := b.Allow(now)
		if open != 0 || wait < longest || wait > time.Minute {
			t.Fatalf("%d may be open, and the probe is in %v", open, wait)
		}
		now, longest = now.Add(wait), wait
		if open, _ := b.Allow(now); open != 1 || !b.Failed(now, Failure{Started: now, Probe: true}) {
			t.Fatalf("%d probes may be open", open)
		}
	}
	if b.Answered(now, 1, false); !b.Down() {
		t.Fatal("a request from before the outage ended it")
	}
	b.Answered(now, 1, true)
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
	fail(&b, 0, TripAfter, false)
	b.Observe(t0, Outage{})
	expect(Outage{Since: t0, NextProbe: t0.Add(time.Second)}, true)

	theirs := Outage{Since: t0.Add(-time.Second), NextProbe: t0}
	b.Observe(t0, theirs)
	expect(theirs, false)

	b.Answered(t0, 1, true)
	b.Observe(t0, theirs)
	expect(Outage{}, true)
	b.Confirm(Outage{})
	expect(Outage{}, false)
}
