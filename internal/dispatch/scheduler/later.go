package scheduler

import (
	"time"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/lease"
)

// An attempt that is finished later keeps its slot and its key, though no request is open. Its target's leader counts it from
// the 202 until the database says that it is over, and a new leader reads all such attempts before it starts anything.

type parkedAttempt struct {
	key string
	// stored is when we knew that the database has it, or zero until then.
	stored time.Time
}

// park is conclude for a request whose one job is to be finished later.
func (t *Target) park(now time.Time, r *Request, o *lease.Outcome) {
	t.roles[r.Role]--
	r.ended = true
	ref, isParked := o.Ref, new(bool)
	t.addParked(ref, &parkedAttempt{key: r.key})
	t.parking++
	t.applyLimit(now)
	o.Parked, o.Landed = isParked, func() {
		now := t.lock()
		defer t.unlock()
		if p := t.parked[ref]; p != nil && *isParked {
			p.stored = now
			t.parking--
			t.wantVisit()
		} else {
			t.unpark(now, ref)
		}
	}
}

func (t *Target) addParked(ref lease.Ref, p *parkedAttempt) {
	if t.parked == nil {
		t.parked = map[lease.Ref]*parkedAttempt{}
	}
	t.parked[ref] = p
}

func (t *Target) unpark(now time.Time, ref lease.Ref) {
	p := t.parked[ref]
	if p == nil {
		return
	}
	delete(t.parked, ref)
	if p.stored.IsZero() {
		t.parking--
	}
	if t.keys.Done(now, p.key) || t.orders(p.key) {
		t.free(Freed{p.key, ref.ID})
	}
	t.applyLimit(now)
	t.wantVisit()
}

// Settled frees the slot of an attempt that is over. It reports whether we lead the target, and so are the one to count it.
func (t *Target) Settled(ref lease.Ref) (leads bool) {
	now := t.lock()
	defer t.unlock()
	t.unpark(now, ref)
	return t.share.Leads()
}

// Recount takes in all of the target's parked attempts, as a read that began at the given time found them.
func (t *Target) Recount(began time.Time, found []lease.ParkedAttempt) {
	now := t.lock()
	defer t.unlock()
	t.recount(now, began, found)
}

func (t *Target) recount(now, began time.Time, found []lease.ParkedAttempt) {
	isFound := make(map[lease.Ref]bool, len(found))
	for _, a := range found {
		isFound[a.Ref] = true
		if t.parked[a.Ref] == nil {
			t.keys.Claim(a.Key)
			t.keys.Drop(a.Key)
			t.addParked(a.Ref, &parkedAttempt{key: a.Key, stored: began})
		}
	}
	for ref, p := range t.parked {
		if !isFound[ref] && !p.stored.IsZero() && !p.stored.After(began) {
			t.unpark(now, ref)
		}
	}
	t.applyLimit(now)
}

// besideParked is how many requests may be open, of those that our share allows.
func (t *Target) besideParked(allowed int) int {
	if len(t.parked) == 0 || t.stored.Concurrency == target.Unlimited {
		return allowed
	}
	return max(0, min(allowed, int(t.stored.Concurrency)-len(t.parked)))
}

// AddParked adds to each target's count the attempts that are stored as parked, where we lead it.
func (s *Scheduler) AddParked(counts map[string]int) map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, t := range s.targets {
		if n := len(t.parked) - t.parking; n > 0 {
			counts[name] += n
		}
	}
	return counts
}
