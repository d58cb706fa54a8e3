package limits

import (
	"maps"
	"math"
	"time"
)

// WholeTarget stands in place of a key. Jobs without a key have no limits but the target's.
const WholeTarget = ""

// Rules are the limits that only a target's one leader can enforce. The zero value has none.
type Rules struct {
	Rate, KeyRate Rate
	// KeyConcurrency is 0 for no limit.
	KeyConcurrency int
	// FinishesLater is set if a job may keep its slot after its request has ended.
	FinishesLater bool
}

// Slow reports whether a job's tokens must be stored before it starts.
func (r Rules) Slow() bool { return r.Rate.Slow() || r.KeyRate.Slow() }

// Refill is how long the buckets that are not stored take to fill. A leader
// that leaves sooner after its last start makes the next one's bursts smaller.
func (r Rules) Refill() (longest time.Duration) {
	for _, rate := range []Rate{r.Rate, r.KeyRate} {
		if !rate.Slow() {
			longest = max(longest, rate.depth)
		}
	}
	return longest
}

// KeyLimits decide when a target's jobs may be claimed and started, by its rates, its
// per-key limits and its holds. They remember a key only while that matters. The zero value is ready.
//
// A job waits from Claim until Start or Drop, and is claimed from Claim until Done.
type KeyLimits struct {
	Rules
	whole account
	keys  map[string]*account
	// floor is the last time at which an earlier leader may have started a job.
	floor, lastStart, nextSweep time.Time
	// refusing is set from a key's first refusal until the next success.
	refusing bool
}

// account is the state of one key, or of the whole target.
type account struct {
	claimed, waiting   int
	emptyAt, holdUntil time.Time
	// blocked is set when the key has been refused because of the jobs that it has claimed.
	blocked bool
	brake   brake
	// deferredTo is when the last job that an endpoint put off is due.
	deferredTo time.Time
}

// stoppedUntil is the earliest start that the hold and the brake allow.
func (a *account) stoppedUntil() time.Time {
	if !a.brake.on() {
		return a.holdUntil
	}
	return later(a.holdUntil, a.brake.last.Add(a.brake.gap))
}

// find returns a key's account and rate. The account of a key that we don't remember is blank, and is not kept.
func (l *KeyLimits) find(key string) (*account, Rate) {
	if key == WholeTarget {
		return &l.whole, l.Rate
	}
	if a := l.keys[key]; a != nil {
		return a, l.KeyRate
	}
	return new(account), l.KeyRate
}

// open is find, and keeps the account.
func (l *KeyLimits) open(key string) *account {
	a, _ := l.find(key)
	if key != WholeTarget {
		if l.keys == nil {
			l.keys = map[string]*account{}
		}
		l.keys[key] = a
	}
	return a
}

// each calls do for the whole target, and for the key if there is one.
func (l *KeyLimits) each(key string, do func(*account, Rate)) {
	do(&l.whole, l.Rate)
	if key != WholeTarget {
		do(l.open(key), l.KeyRate)
	}
}

func (l *KeyLimits) emptyAt(a *account, r Rate) time.Time {
	if r.Slow() {
		return a.emptyAt
	}
	return later(a.emptyAt, l.floor)
}

// Room returns how many jobs of a key, or of the whole target, may be claimed now: those that can
// start soon. With none, it says how long to wait; 0 is until Done says that the key is free.
func (l *KeyLimits) Room(now time.Time, key string) (jobs int, wait time.Duration) {
	a, r := l.find(key)
	if a.holdUntil.After(now) {
		return 0, a.holdUntil.Sub(now)
	}
	jobs = math.MaxInt32
	if key != WholeTarget && l.KeyConcurrency > 0 {
		jobs = l.KeyConcurrency - a.claimed
		if jobs <= 0 {
			a.blocked = true
			return 0, 0
		}
	}
	byRate, rateWait := r.room(now, l.emptyAt(a, r), a.waiting)
	byBrake, brakeWait := a.brake.rate().room(now, a.brake.last, a.waiting)
	wait = max(rateWait, brakeWait)
	if wait > 0 {
		a.blocked = a.blocked || a.waiting > 0 // If that job is dropped, the wait is shorter.
	}
	return min(jobs, byRate, byBrake), wait
}

// NotBefore is the earliest start that a key's own limits, or the whole target's, allow.
func (l *KeyLimits) NotBefore(key string) time.Time {
	a, r := l.find(key)
	if r.every == 0 {
		return a.stoppedUntil()
	}
	return later(a.stoppedUntil(), r.after(l.emptyAt(a, r), 1))
}

// Full reports whether a key has all that its concurrency allows.
func (l *KeyLimits) Full(key string) bool {
	a := l.keys[key]
	return a != nil && l.KeyConcurrency > 0 && a.claimed >= l.KeyConcurrency
}

// Claim counts a claimed job.
func (l *KeyLimits) Claim(key string) {
	l.each(key, func(a *account, _ Rate) { a.claimed, a.waiting = a.claimed+1, a.waiting+1 })
}

// Start spends a waiting job's tokens. The caller has heeded NotBefore, for its key and for the whole target.
func (l *KeyLimits) Start(now time.Time, key string) {
	l.lastStart = now
	l.each(key, func(a *account, r Rate) {
		a.brake.last = now
		a.waiting--
		if r.every != 0 {
			a.emptyAt = r.after(r.level(l.emptyAt(a, r), now), 1)
		}
	})
}

// Drop says that a waiting job won't start. It has spent nothing.
func (l *KeyLimits) Drop(key string) { l.each(key, func(a *account, _ Rate) { a.waiting-- }) }

// Done lets go of a job, and reports whether its key had been refused for lack of that.
func (l *KeyLimits) Done(now time.Time, key string) (freed bool) {
	l.whole.claimed--
	if key == WholeTarget {
		return false
	}
	a := l.keys[key]
	a.claimed--
	freed, a.blocked = a.blocked, false
	if l.idle(a, now) {
		delete(l.keys, key)
	}
	return freed
}

// Claimed counts the jobs between Claim and Done.
func (l *KeyLimits) Claimed() int { return l.whole.claimed }

// Hold stops a key, or the whole target, and reports whether it was not stopped so long already.
func (l *KeyLimits) Hold(key string, until time.Time) (longer bool) {
	a := l.open(key)
	longer, a.holdUntil = until.After(a.holdUntil), later(a.holdUntil, until)
	return longer
}

// HoldLeft returns what is left of the hold on the whole target, or 0.
func (l *KeyLimits) HoldLeft(now time.Time) time.Duration { return max(0, l.whole.holdUntil.Sub(now)) }

// ClearHolds ends every hold, and lets go of every brake.
func (l *KeyLimits) ClearHolds() {
	l.whole.holdUntil, l.whole.brake = time.Time{}, brake{}
	for _, a := range l.keys {
		a.holdUntil, a.brake = time.Time{}, brake{}
	}
}

// Checkpoint returns what to store before a slow rate's waiting jobs start: a time at which the bucket
// was empty, which none of them will pass, and the time at which it is full again.
func (l *KeyLimits) Checkpoint(now time.Time, key string) (emptyAt, fullAt time.Time, needed bool) {
	a, r := l.find(key)
	if !r.Slow() {
		return emptyAt, fullAt, false
	}
	lastStart := now.Add(LongestHandOver)
	emptyAt = r.after(r.level(a.emptyAt, lastStart), a.waiting)
	if emptyAt.After(lastStart) {
		emptyAt = lastStart // Those whose tokens come later won't start.
	}
	return emptyAt, emptyAt.Add(r.depth), true
}

// Restore takes in an earlier leader's Checkpoint. That leader starts nothing any more, so its bucket was empty by now at the latest.
func (l *KeyLimits) Restore(now time.Time, key string, emptyAt time.Time) {
	if emptyAt.After(now) {
		emptyAt = now
	}
	a := l.open(key)
	a.emptyAt = later(a.emptyAt, emptyAt)
}

// LastStart is for the next leader to pass to Succeed.
func (l *KeyLimits) LastStart() time.Time { return l.lastStart }

// Succeed takes every bucket that is not stored to have been empty at an earlier leader's last start.
func (l *KeyLimits) Succeed(lastStart time.Time) { l.floor = later(l.floor, lastStart) }

// Sweep forgets the keys that have become idle by the passing of time. It may be called as often as is handy.
func (l *KeyLimits) Sweep(now time.Time) {
	if now.After(l.nextSweep) {
		l.whole.brake.expire(now)
		maps.DeleteFunc(l.keys, func(_ string, a *account) bool {
			a.brake.expire(now)
			return l.idle(a, now)
		})
		l.nextSweep = now.Add(time.Second + time.Duration(len(l.keys))*10*time.Microsecond)
	}
}

func (l *KeyLimits) idle(a *account, now time.Time) bool {
	return a.claimed == 0 && !a.brake.on() && !a.holdUntil.After(now) && !a.emptyAt.After(now.Add(-l.KeyRate.depth))
}
