// Package turns keeps things in the order in which their turns come.
package turns

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

// Never is the turn of something that waits for an event, and not for a time.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Place is embedded in whatever waits in a Queue.
type Place struct {
	turn time.Time
	// tick keeps equal turns in the order in which they were set.
	tick uint64
	// index counts from 1, and is 0 outside the queue.
	index int
}

// Turn is the time that was last set.
func (p *Place) Turn() time.Time { return p.turn }

func (p *Place) place() *Place { return p }

// Waiter is a pointer to a struct that embeds a Place.
type Waiter interface{ place() *Place }

// Queue has the earliest turn first. The zero value is empty.
type Queue[W Waiter] struct {
	waiters waiters[W]
	ticks   uint64
}

// Set gives w a turn, whether it had one or not.
func (q *Queue[W]) Set(w W, turn time.Time) {
	q.ticks++
	p := w.place()
	p.turn, p.tick = turn, q.ticks
	if p.index == 0 {
		heap.Push(&q.waiters, w)
	} else {
		heap.Fix(&q.waiters, p.index-1)
	}
}

// Remove takes w out, if it is in.
func (q *Queue[W]) Remove(w W) {
	if index := w.place().index; index != 0 {
		heap.Remove(&q.waiters, index-1)
	}
}

// First returns the waiter whose turn comes next.
func (q *Queue[W]) First() (w W, ok bool) {
	if len(q.waiters) == 0 {
		return w, false
	}
	return q.waiters[0], true
}

// All returns the waiters, in no order.
func (q *Queue[W]) All() []W { return slices.Clone(q.waiters) }

// waiters is a heap.Interface.
type waiters[W Waiter] []W

func (h waiters[W]) Len() int { return len(h) }

func (h waiters[W]) Less(i, j int) bool {
	a, b := h[i].place(), h[j].place()
	return cmp.Or(a.turn.Compare(b.turn), cmp.Compare(a.tick, b.tick)) < 0
}

func (h waiters[W]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place().index, h[j].place().index = i+1, j+1
}

func (h *waiters[W]) Push(x any) {
	w := x.(W)
	*h = append(*h, w)
	w.place().index = len(*h)
}

func (h *waiters[W]) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	w.place().index = 0
	*h = slices.Delete(*h, last, last+1)
	return w
}
