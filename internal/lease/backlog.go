package lease

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

const (
	// maxOffered bounds the ranges of one key in one claim.
	maxOffered = 32
	// probeBatch is how many keys one probe looks at.
	probeBatch = 256
)

// Backlog is where one target's unowned jobs may be. Its keys take turns, and within a
// key the higher priority goes first. All times are the database's. The zero value is empty.
type Backlog struct {
	keys  map[string]*keyLanes
	turns turnHeap
	// unprobed grows with each key that is added, and falls as keys are looked at.
	unprobed int
	// stale is set when a key turned out to have been served by others. More may have been.
	stale bool
}

// keyLanes is the lanes of one key, the highest priority first.
type keyLanes struct {
	key    string
	lanes  []laneCursor
	served time.Time
	// turn is when it may next be offered: once it has something due, and after those served before it.
	turn  time.Time
	index int
}

type laneCursor struct {
	priority int16
	cursor   cursor
}

// Offer is a part of one key's backlog, taken out for a claim.
type Offer struct {
	Target, Key string
	// Room is the most jobs to claim.
	Room int
	// Jobs is what the claim got.
	Jobs []Job
	// Stuck is set if the claim neither got a job nor moved a range: others hold the rows' locks.
	Stuck bool

	from   *Backlog
	at     time.Time
	ranges []offeredRange
}

type offeredRange struct {
	priority int16
	Range
	// spent is set once a claim has seen that nothing is left in it.
	spent bool
}

// Add notes that r may hold unowned rows.
func (b *Backlog) Add(lane Lane, r Range) {
	if _, known := b.keys[lane.Key]; !known {
		b.unprobed += 2
	}
	b.add(lane.Key, lane.Priority, r, time.Time{})
}

func (b *Backlog) add(key string, priority int16, r Range, served time.Time) {
	k := b.keys[key]
	if k == nil {
		if b.keys == nil {
			b.keys = map[string]*keyLanes{}
		}
		k = &keyLanes{key: key}
		b.keys[key] = k
		heap.Push(&b.turns, k)
	}
	at, found := slices.BinarySearchFunc(k.lanes, priority, func(l laneCursor, p int16) int { return cmp.Compare(p, l.priority) })
	if !found {
		k.lanes = slices.Insert(k.lanes, at, laneCursor{priority: priority})
	}
	k.lanes[at].cursor = k.lanes[at].cursor.add(r)
	k.schedule(served)
	heap.Fix(&b.turns, k.index)
}

// schedule works out the turn of a key that has lanes.
func (k *keyLanes) schedule(served time.Time) {
	if served.After(k.served) {
		k.served = served
	}
	k.turn = k.lanes[0].cursor[0].First.Due
	for _, l := range k.lanes[1:] {
		if due := l.cursor[0].First.Due; due.Before(k.turn) {
			k.turn = due
		}
	}
	if k.served.After(k.turn) {
		k.turn = k.served
	}
}

// Next returns when there may next be something to claim, or false if the backlog is empty.
func (b *Backlog) Next() (time.Time, bool) {
	if len(b.turns) == 0 {
		return time.Time{}, false
	}
	return b.turns[0].turn, true
}

// Due reports whether there may be something to claim now.
func (b *Backlog) Due(now time.Time) bool {
	next, ok := b.Next()
	return ok && !next.After(now)
}

// Offer divides room evenly among the keys whose turn it is. Their ranges leave the
// backlog, and Claim puts back what is left of them. So a range that is added
// in between is not touched by that claim's result.
func (b *Backlog) Offer(target string, now time.Time, room int) []*Offer {
	b.unprobed = 0
	offers := b.take(target, now, room)
	for i, offer := range offers {
		offer.Room = room / len(offers)
		if i < room%len(offers) {
			offer.Room++
		}
	}
	if b.stale && len(offers) > 0 {
		// Otherwise each would cost a claim of its own.
		offers = append(offers, b.take(target, now, probeBatch)...)
	}
	b.stale = false
	return offers
}

// Probe makes offers with no room, once enough keys have gathered. A dispatcher that
// can't claim would otherwise remember every key, long after others have served it.
func (b *Backlog) Probe(target string, now time.Time) []*Offer {
	if b.unprobed < probeBatch {
		return nil
	}
	b.unprobed -= probeBatch
	return b.take(target, now, probeBatch)
}

func (b *Backlog) take(target string, now time.Time, keys int) []*Offer {
	var offers []*Offer
	var later []*keyLanes
	for len(offers) < keys && b.Due(now) {
		k := b.turns[0]
		heap.Pop(&b.turns)
		offers = append(offers, &Offer{Target: target, Key: k.key, from: b, at: now, ranges: k.takeDue(now)})
		if len(k.lanes) == 0 {
			delete(b.keys, k.key)
		} else {
			later = append(later, k)
		}
	}
	for _, k := range later {
		k.schedule(now)
		heap.Push(&b.turns, k)
	}
	return offers
}

func (k *keyLanes) takeDue(now time.Time) (due []offeredRange) {
	for i := range k.lanes {
		l := &k.lanes[i]
		for len(due) < maxOffered && len(l.cursor) > 0 && !l.cursor[0].First.Due.After(now) {
			due = append(due, offeredRange{priority: l.priority, Range: l.cursor[0]})
			l.cursor = l.cursor[1:]
		}
	}
	k.lanes = slices.DeleteFunc(k.lanes, func(l laneCursor) bool { return len(l.cursor) == 0 })
	return due
}

// giveBack returns the ranges that are not spent to the backlog.
func (o *Offer) giveBack() {
	empty := len(o.Jobs) == 0
	for _, r := range o.ranges {
		if !r.spent {
			o.from.add(o.Key, r.priority, r.Range, o.at)
			empty = false
		}
	}
	o.from.stale = o.from.stale || empty
}

// turnHeap is a heap.Interface with the earliest turn on top.
type turnHeap []*keyLanes

func (h turnHeap) Len() int           { return len(h) }
func (h turnHeap) Less(i, j int) bool { return h[i].turn.Before(h[j].turn) }

func (h turnHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *turnHeap) Push(x any) {
	k := x.(*keyLanes)
	k.index = len(*h)
	*h = append(*h, k)
}

func (h *turnHeap) Pop() any {
	last := len(*h) - 1
	k := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return k
}
