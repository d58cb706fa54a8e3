package lease

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/base/turns"
)

// never is the turn of a key that waits for an event, and not for a time.
var never = dbtime.Of(turns.Never)

// Backlog is where one target's unowned jobs may be. Its keys take turns, and within a
// key the higher priority goes first. The zero value is empty.
type Backlog struct {
	keys  map[string]*keyLanes
	turns turns.Queue[*keyLanes]
	ranks ranks
	// newcomers counts the keys that were added since Requests was last called.
	newcomers int
	// unchecked grows with each key that is added or comes due earlier, and falls as keys are looked at.
	unchecked int
	// stale is set when a key turned out to have been served by others. More may have been.
	stale bool
	// recent has the last arrivals that Trials has not used, the newest last.
	recent []Arrival
	// Jobs gather in the backlog's pile by whole, or in their keys' by byKey.
	whole, byKey Gathering
	pile         pile
}

// keyLanes is the lanes of one key, the highest priority first.
// Its turn comes once it has something due, and after those served before it.
type keyLanes struct {
	turns.Place
	key   string
	lanes []laneCursor
	// parked is a time before which it is no use to claim for the key.
	served, parked dbtime.Time
	// low is a job id that none of its unowned jobs is below.
	low  int64
	pile pile
	// ranked has its turns in the backlog's ranks.
	ranked []*laneTurn
}

type laneCursor struct {
	priority int16
	cursor   cursor
}

// Add notes that r may hold unowned rows, of which none has an id below r.First.Job.
func (b *Backlog) Add(lane Lane, r Range) {
	if k, known := b.keys[lane.Key]; !known {
		b.newcomers++
		b.unchecked += 2
	} else if r.First.Due.Before(k.firstDue()) {
		b.unchecked += 2
	}
	k := b.open(lane.Key)
	k.add(lane.Priority, r)
	if r.First.Job <= k.low {
		// An ordered key may have a new head.
		k.low, k.parked = r.First.Job, dbtime.Time{}
	}
	b.schedule(k)
}

// Wake lets a key that its limits had stopped be claimed for again, now that one of its jobs has been let go.
func (b *Backlog) Wake(key string, job int64) {
	if k := b.keys[key]; k != nil {
		// If that job has gone back to the queue, its arrival may not have been read yet.
		k.low, k.parked = min(k.low, job), dbtime.Time{}
		b.schedule(k)
	}
}

// WakeAll lets every key be claimed for again, after a change of limits.
func (b *Backlog) WakeAll() {
	for key, k := range b.keys {
		if !k.parked.IsZero() {
			b.Wake(key, k.low)
		}
	}
}

// Newcomers counts the keys that have come since Requests was last called.
func (b *Backlog) Newcomers() int { return b.newcomers }

// Next returns when there may next be something to claim, or false if the backlog is empty.
func (b *Backlog) Next() (dbtime.Time, bool) {
	first, ok := b.firstTurn()
	return b.pile.turn(b.whole, first), ok
}

func (b *Backlog) firstTurn() (dbtime.Time, bool) {
	k, ok := b.turns.First()
	if !ok {
		return dbtime.Time{}, false
	}
	return dbtime.Of(k.Turn()), true
}

func (b *Backlog) keyIsDue(now dbtime.Time) bool {
	first, ok := b.firstTurn()
	return ok && !first.After(now)
}

// Due reports whether there may be something to claim now.
func (b *Backlog) Due(now dbtime.Time) bool {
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
		b.unschedule(k)
		delete(b.keys, k.key)
		return
	}
	b.turns.Set(k, dbtime.Later(k.pile.turn(b.byKey, k.waitsFrom()), k.parked).Std())
	if b.ranks != nil {
		b.ranks.set(k)
	}
}

func (b *Backlog) unschedule(k *keyLanes) {
	b.turns.Remove(k)
	b.ranks.remove(k)
}

func (k *keyLanes) waitsFrom() dbtime.Time { return dbtime.Later(k.firstDue(), k.served) }

// firstDue is where the earliest of its ranges begins.
func (k *keyLanes) firstDue() dbtime.Time {
	earliest := slices.MinFunc(k.lanes, func(a, b laneCursor) int { return a.cursor[0].First.compare(b.cursor[0].First) })
	return earliest.cursor[0].First.Due
}

func (k *keyLanes) add(priority int16, r Range) {
	at, found := slices.BinarySearchFunc(k.lanes, priority, func(l laneCursor, p int16) int { return cmp.Compare(p, l.priority) })
	if !found {
		k.lanes = slices.Insert(k.lanes, at, laneCursor{priority: priority})
	}
	k.lanes[at].cursor = k.lanes[at].cursor.add(r)
}

// take removes up to most ranges that begin by the given time, and have at least the given priority.
func (k *keyLanes) take(by dbtime.Time, most int, least int16) (due []takenRange) {
	for i := range k.lanes {
		l := &k.lanes[i]
		for l.priority >= least && len(due) < most && len(l.cursor) > 0 && !l.cursor[0].First.Due.After(by) {
			due = append(due, takenRange{priority: l.priority, Range: l.cursor[0]})
			l.cursor = l.cursor[1:]
		}
	}
	k.lanes = slices.DeleteFunc(k.lanes, func(l laneCursor) bool { return len(l.cursor) == 0 })
	return due
}
