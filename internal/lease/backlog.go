package lease

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/turns"
)

// Backlog is where one target's unowned jobs may be. Its keys take turns, and within a
// key the higher priority goes first. All times are the database's. The zero value is empty.
type Backlog struct {
	keys  map[string]*keyLanes
	turns turns.Queue[*keyLanes]
	// newcomers counts the keys that were added since the last Offer.
	newcomers int
	// unprobed grows with each key that is added or comes due earlier, and falls as keys are looked at.
	unprobed int
	// stale is set when a key turned out to have been served by others. More may have been.
	stale bool
	// recent has the last arrivals that Trials has not offered, the newest last.
	recent []Arrival
}

// keyLanes is the lanes of one key, the highest priority first.
// Its turn comes once it has something due, and after those served before it.
type keyLanes struct {
	turns.Place
	key   string
	lanes []laneCursor
	// parked is a time before which it is no use to offer the key.
	served, parked time.Time
	// low is a job id that none of its unowned jobs is below.
	low int64
}

type laneCursor struct {
	priority int16
	cursor   cursor
}

// Add notes that r may hold unowned rows, of which none has an id below r.First.Job.
func (b *Backlog) Add(lane Lane, r Range) {
	if k, known := b.keys[lane.Key]; !known {
		b.newcomers++
		b.unprobed += 2
	} else if r.First.Due.Before(k.firstDue()) {
		b.unprobed += 2
	}
	k := b.open(lane.Key)
	k.add(lane.Priority, r)
	if r.First.Job <= k.low {
		// An ordered key may have a new head.
		k.low, k.parked = r.First.Job, time.Time{}
	}
	b.schedule(k)
}

// Wake lets a key that its limits had stopped be offered again, now that one of its jobs has been let go.
func (b *Backlog) Wake(key string, job int64) {
	if k := b.keys[key]; k != nil {
		// If that job has gone back to the queue, its arrival may not have been read yet.
		k.low, k.parked = min(k.low, job), time.Time{}
		b.schedule(k)
	}
}

// WakeAll lets every key be offered again, after a change of limits.
func (b *Backlog) WakeAll() {
	for key, k := range b.keys {
		if !k.parked.IsZero() {
			b.Wake(key, k.low)
		}
	}
}

// Newcomers counts the keys that have come since the last Offer.
func (b *Backlog) Newcomers() int { return b.newcomers }

// Next returns when there may next be something to claim, or false if the backlog is empty.
func (b *Backlog) Next() (time.Time, bool) {
	k, ok := b.turns.First()
	if !ok {
		return time.Time{}, false
	}
	return k.Turn(), true
}

// Due reports whether there may be something to claim now.
func (b *Backlog) Due(now time.Time) bool {
	next, ok := b.Next()
	return ok && !next.After(now)
}

// open returns a key's lanes. Follow it with schedule.
func (b *Backlog) open(key string) *keyLanes {
	k := b.keys[key]
	if k == nil {
		if b.keys == nil {
			b.keys = map[string]*keyLanes{}
		}
		k = &keyLanes{key: key, low: math.MaxInt64}
		b.keys[key] = k
	}
	return k
}

// schedule works out k's turn, or forgets k if it has no lanes.
func (b *Backlog) schedule(k *keyLanes) {
	if len(k.lanes) == 0 {
		b.turns.Remove(k)
		delete(b.keys, k.key)
		return
	}
	b.turns.Set(k, slices.MaxFunc([]time.Time{k.firstDue(), k.served, k.parked}, time.Time.Compare))
}

// firstDue is where the earliest of its ranges begins.
func (k *keyLanes) firstDue() time.Time {
	return slices.MinFunc(k.lanes, func(a, b laneCursor) int { return a.cursor[0].First.compare(b.cursor[0].First) }).cursor[0].First.Due
}

func (k *keyLanes) add(priority int16, r Range) {
	at, found := slices.BinarySearchFunc(k.lanes, priority, func(l laneCursor, p int16) int { return cmp.Compare(p, l.priority) })
	if !found {
		k.lanes = slices.Insert(k.lanes, at, laneCursor{priority: priority})
	}
	k.lanes[at].cursor = k.lanes[at].cursor.add(r)
}

// take removes up to most ranges that begin by the given time.
func (k *keyLanes) take(by time.Time, most int) (due []offeredRange) {
	for i := range k.lanes {
		l := &k.lanes[i]
		for len(due) < most && len(l.cursor) > 0 && !l.cursor[0].First.Due.After(by) {
			due = append(due, offeredRange{priority: l.priority, Range: l.cursor[0]})
			l.cursor = l.cursor[1:]
		}
	}
	k.lanes = slices.DeleteFunc(k.lanes, func(l laneCursor) bool { return len(l.cursor) == 0 })
	return due
}
