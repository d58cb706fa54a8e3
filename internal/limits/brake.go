package limits

import "time"

const (
	// A brake's gap begins at firstGap, doubles with each refusal up to longestGap, and loses a tenth
	// with each success. So about one request in eight is refused while the target is at its limit.
	firstGap, longestGap = 5 * time.Millisecond, time.Second
	// Timers can't keep a gap below shortestGap, so there the brake is let go.
	shortestGap = time.Millisecond
	// forgetBrake is how long a brake stays on with no request.
	forgetBrake = 10 * time.Second
)

// brake spaces out the requests to something that has said "too many", and not for how long. The zero value is off.
type brake struct {
	gap time.Duration
	// last is the last start, or the last time that the gap grew, which is also in tightened.
	last, tightened time.Time
}

func (b *brake) on() bool { return b.gap > 0 }

func (b *brake) rate() Rate { return Rate{b.gap, b.gap} }

// refused widens the gap, unless the request began before it last grew: those that were open together count once.
func (b *brake) refused(now, started time.Time) {
	if !started.Before(b.tightened) {
		*b = brake{min(max(2*b.gap, firstGap), longestGap), now, now}
	}
}

func (b *brake) accepted() {
	b.gap -= b.gap / 10
	if b.gap < shortestGap {
		b.gap = 0
	}
}

func (b *brake) expire(now time.Time) {
	if b.on() && now.Sub(b.last) >= forgetBrake {
		b.gap = 0
	}
}

// Refused slows a key, or the whole target, because a request that began at the given time was one too many.
func (l *KeyLimits) Refused(now, started time.Time, key string) {
	l.open(key).brake.refused(now, started)
}

// KeyRefused is Refused for a job's own key. If one key after another is refused, the whole target is slowed too.
func (l *KeyLimits) KeyRefused(now, started time.Time, key string) {
	if a, _ := l.find(key); key != WholeTarget && !a.brake.on() {
		if l.refusing {
			l.Refused(now, started, WholeTarget)
		}
		l.refusing = true
	}
	l.Refused(now, started, key)
}

// Accepted eases the brakes of a key and of the whole target, after a success.
func (l *KeyLimits) Accepted(key string) {
	l.refusing = false
	l.whole.brake.accepted()
	if a := l.keys[key]; a != nil {
		a.brake.accepted()
	}
}
