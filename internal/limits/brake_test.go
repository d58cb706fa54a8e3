package limits

import (
	"testing"
	"time"
)

// drive sends as fast as the flow allows, at most once a millisecond, to a target that takes one request in each interval.
func drive(f *KeyLimits, now time.Time, span, interval time.Duration) (end time.Time, accepted, refused int) {
	var free time.Time
	for end = now.Add(span); now.Before(end); now = later(now.Add(time.Millisecond), f.NotBefore(WholeTarget)) {
		f.Claim(WholeTarget)
		f.Start(now, WholeTarget)
		f.Done(now, WholeTarget)
		// Its bucket holds ten.
		if free = later(free, now.Add(-10*interval)); free.After(now) {
			f.KeyRefused(now, now, WholeTarget)
			refused++
		} else {
			f.Accepted(WholeTarget)
			free, accepted = free.Add(interval), accepted+1
		}
	}
	return now, accepted, refused
}

func TestABrakeFindsTheTargetsPaceAndLetsGoWhenItRecovers(t *testing.T) {
	for _, interval := range []time.Duration{5 * time.Millisecond, 50 * time.Millisecond, 500 * time.Millisecond} {
		var f KeyLimits
		now, accepted, refused := drive(&f, t0, 2000*interval, interval)
		if accepted < 1800 || refused > accepted/5 {
			t.Errorf("one in %v: %d of 2,000 were accepted, and %d refused", interval, accepted, refused)
		}
		if drive(&f, now, 11*time.Second, 0); f.whole.brake.on() {
			t.Errorf("one in %v: after it has recovered the gap is %v", interval, f.whole.brake.gap)
		}
	}
}

func TestRequestsThatWereOpenTogetherTightenABrakeOnce(t *testing.T) {
	var f KeyLimits
	for i := range time.Duration(64) {
		f.Refused(t0.Add(time.Millisecond+i), t0, WholeTarget)
	}
	if f.whole.brake.gap != firstGap {
		t.Errorf("the gap is %v", f.whole.brake.gap)
	}
}

func TestOneKeysRefusalsSlowNoOtherAndAreForgotten(t *testing.T) {
	var f KeyLimits
	for range 20 {
		f.KeyRefused(t0, t0, "busy")
	}
	if jobs, wait := f.Room(t0, "busy"); jobs != 0 || wait == 0 || f.NotBefore("other").After(t0) || f.NotBefore(WholeTarget).After(t0) {
		t.Errorf("the key has room for %d, and the target may start at %v", jobs, f.NotBefore(WholeTarget))
	}
	if f.KeyRefused(t0, t0, "other"); !f.NotBefore(WholeTarget).After(t0) {
		t.Error("a second key's refusal did not slow the target")
	}
	if f.Sweep(t0.Add(forgetBrake)); f.Remembers() || f.whole.brake.on() {
		t.Error("the brakes are still on")
	}
}

func TestAHeldEndpointPutsItsJobsOffInOrder(t *testing.T) {
	var f KeyLimits
	held, other := Endpoint("https://example.com/a"), Endpoint("https://example.com/b")
	f.Hold(held, t0.Add(time.Minute))
	first, second := f.Defer(t0, held), f.Defer(t0, held)
	if first != time.Minute || second <= first || f.Defer(t0, other) != 0 || f.Defer(t0.Add(first), held) != 0 {
		t.Errorf("the jobs wait %v and %v", first, second)
	}
}
