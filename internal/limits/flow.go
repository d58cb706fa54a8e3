package limits

import (
	"maps"
	"math"
	"time"
)

// WholeTarget stands in place of a key. Jobs without a key have no limits but the target's.
const WholeTarget = ""

// Rules are the limits that only a target's one holder can enforce. The zero value has none.
type Rules struct {
	Rate, KeyRate Rate
	// KeyConcurrency is 0 for no limit.
	KeyConcurrency int
}

// Slow reports whether a job's tokens must be stored before it starts.
func (r Rules) Slow() bool { return r.Rate.Slow() || r.KeyRate.Slow() }

// Refill is how long the buckets that are not stored take to fill. A holder
// that leaves sooner after its last start makes the next one's bursts smaller.
func (r Rules) Refill() (longest time.Duration) {
	for _, rate := range []Rate{r.Rate, r.KeyRate} {
		if !rate.Slow() {
			longest = max(longest, rate.depth)
		}
	}
	return longest
}

// Flow decides when a target's jobs may be claimed and started, by its rates, its
// per-key limits and its holds. It remembers a key only while that matters. The zero value is ready.
//
// A job waits from Claim until Start or Drop, and is held from Claim until Done.
type Flow struct {
	Rules
	whole account
	keys  map[string]*account
	// floor is the last time at which an earlier holder may have started a job.
	floor, lastStart, nextSweep time.Time
	// refusing is set from a key's first refusal until the next success.
	refusing bool
}

// account is the state of one key, or of the whole target.
type account struct {
	held, waiting      int
	emptyAt, holdUntil time.Time
	// blocked is set when the key has been refused because of the jobs that it holds.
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
func (f *Flow) find(key string) (*account, Rate) {
	if key == WholeTarget {
		return &f.whole, f.Rate
	}
	if a := f.keys[key]; a != nil {
		return a, f.KeyRate
	}
	return new(account), f.KeyRate
}

// open is find, and keeps the account.
func (f *Flow) open(key string) *account {
	a, _ := f.find(key)
	if key != WholeTarget {
		if f.keys == nil {
			f.keys = map[string]*account{}
		}
		f.keys[key] = a
	}
	return a
}

// each calls do for the whole target, and for the key if there is one.
func (f *Flow) each(key string, do func(*account, Rate)) {
	if do(&f.whole, f.Rate); key != WholeTarget {
		do(f.open(key), f.KeyRate)
	}
}

func (f *Flow) emptyAt(a *account, r Rate) time.Time {
	if r.Slow() {
		return a.emptyAt
	}
	return later(a.emptyAt, f.floor)
}

// Room returns how many jobs of a key, or of the whole target, may be claimed now: those that can
// start soon. With none, it says how long to wait; 0 is until Done says that the key is free.
func (f *Flow) Room(now time.Time, key string) (jobs int, wait time.Duration) {
	a, r := f.find(key)
	if a.holdUntil.After(now) {
		return 0, a.holdUntil.Sub(now)
	}
	jobs = math.MaxInt32
	if key != WholeTarget && f.KeyConcurrency > 0 {
		if jobs = f.KeyConcurrency - a.held; jobs <= 0 {
			a.blocked = true
			return 0, 0
		}
	}
	byRate, rateWait := r.room(now, f.emptyAt(a, r), a.waiting)
	byBrake, brakeWait := a.brake.rate().room(now, a.brake.last, a.waiting)
	if wait = max(rateWait, brakeWait); wait > 0 {
		a.blocked = a.blocked || a.waiting > 0 // If that job is dropped, the wait is shorter.
	}
	return min(jobs, byRate, byBrake), wait
}

// NotBefore is the earliest start that a key's own limits, or the whole target's, allow.
func (f *Flow) NotBefore(key string) time.Time {
	a, r := f.find(key)
	if r.every == 0 {
		return a.stoppedUntil()
	}
	return later(a.stoppedUntil(), r.after(f.emptyAt(a, r), 1))
}

// Claim counts a claimed job.
func (f *Flow) Claim(key string) {
	f.each(key, func(a *account, _ Rate) { a.held, a.waiting = a.held+1, a.waiting+1 })
}

// Start spends a waiting job's tokens. The caller has heeded NotBefore, for its key and for the whole target.
func (f *Flow) Start(now time.Time, key string) {
	f.lastStart = now
	f.each(key, func(a *account, r Rate) {
		a.brake.last = now
		if a.waiting--; r.every != 0 {
			a.emptyAt = r.after(r.level(f.emptyAt(a, r), now), 1)
		}
	})
}

// Drop says that a waiting job won't start. It has spent nothing.
func (f *Flow) Drop(key string) { f.each(key, func(a *account, _ Rate) { a.waiting-- }) }

// Done lets go of a job, and reports whether its key had been refused for lack of that.
func (f *Flow) Done(now time.Time, key string) (freed bool) {
	if f.whole.held--; key == WholeTarget {
		return false
	}
	a := f.keys[key]
	a.held--
	if freed, a.blocked = a.blocked, false; f.idle(a, now) {
		delete(f.keys, key)
	}
	return freed
}

// Held counts the jobs between Claim and Done.
func (f *Flow) Held() int { return f.whole.held }

// Hold stops a key, or the whole target, and reports whether it was not stopped so long already.
func (f *Flow) Hold(key string, until time.Time) (longer bool) {
	a := f.open(key)
	longer, a.holdUntil = until.After(a.holdUntil), later(a.holdUntil, until)
	return longer
}

// Holding returns what is left of the hold on the whole target, or 0.
func (f *Flow) Holding(now time.Time) time.Duration { return max(0, f.whole.holdUntil.Sub(now)) }

// ClearHolds ends every hold, and lets go of every brake.
func (f *Flow) ClearHolds() {
	f.whole.holdUntil, f.whole.brake = time.Time{}, brake{}
	for _, a := range f.keys {
		a.holdUntil, a.brake = time.Time{}, brake{}
	}
}

// Promise returns what to store before a slow rate's waiting jobs start: a time at which the bucket
// was empty, which none of them will pass, and the time at which it is full again.
func (f *Flow) Promise(now time.Time, key string) (emptyAt, fullAt time.Time, needed bool) {
	a, r := f.find(key)
	if !r.Slow() {
		return emptyAt, fullAt, false
	}
	emptyAt = r.after(r.level(a.emptyAt, now.Add(Notice)), a.waiting)
	return emptyAt, emptyAt.Add(r.depth), true
}

// Honor takes in an earlier holder's Promise. That holder starts nothing any more, so its bucket was empty by now at the latest.
func (f *Flow) Honor(now time.Time, key string, emptyAt time.Time) {
	if emptyAt.After(now) {
		emptyAt = now
	}
	a := f.open(key)
	a.emptyAt = later(a.emptyAt, emptyAt)
}

// LastStart is for the next holder to Follow.
func (f *Flow) LastStart() time.Time { return f.lastStart }

// Follow takes every bucket that is not stored to have been empty at an earlier holder's last start.
func (f *Flow) Follow(lastStart time.Time) { f.floor = later(f.floor, lastStart) }

// Sweep forgets the keys that have become idle by the passing of time. It may be called as often as is handy.
func (f *Flow) Sweep(now time.Time) {
	if now.After(f.nextSweep) {
		f.whole.brake.expire(now)
		maps.DeleteFunc(f.keys, func(_ string, a *account) bool {
			a.brake.expire(now)
			return f.idle(a, now)
		})
		f.nextSweep = now.Add(time.Second + time.Duration(len(f.keys))*10*time.Microsecond)
	}
}

func (f *Flow) idle(a *account, now time.Time) bool {
	return a.held == 0 && !a.brake.on() && !a.holdUntil.After(now) && !a.emptyAt.After(now.Add(-f.KeyRate.depth))
}
