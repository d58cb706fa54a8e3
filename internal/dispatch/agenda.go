package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/turns"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/dispatch/scheduler"
	"github.com/sluice/sluice/internal/lease"
)

// maxPlans is the most targets in one round.
const maxPlans = 100

// targetBacklog is what the claimer knows of one target that has work.
type targetBacklog struct {
	turns.Place
	name string
	// stored is the target as it was last read, and state is the scheduler's side of it.
	stored *target.Target
	state  *scheduler.Target
	jobs   lease.Backlog
	// lockPause is the pause after a claim that met only locked rows.
	lockPause time.Duration
	// unresolved is the id of a job that came for the target while it looked deleted, or 0.
	unresolved  int64
	awaitedSlot bool
}

// backlogSet is by the target's name.
type backlogSet map[string]*targetBacklog

// agenda says when each target next has a part in a round. The zero value is empty.
type agenda struct {
	turns turns.Queue[*targetBacklog]
	// waitingForSlot lists the targets that have due jobs but no slot. They get the first that come free.
	waitingForSlot []*targetBacklog
}

func (a *agenda) set(b *targetBacklog, wait time.Duration) { a.turns.Set(b, time.Now().Add(wait)) }

// hurry gives a target that is on the agenda its turn now, unless that has come already.
func (a *agenda) hurry(b *targetBacklog) {
	if now := time.Now(); b.Turn().After(now) {
		a.turns.Set(b, now)
	}
}

func (a *agenda) awaitSlot(b *targetBacklog) {
	if !b.awaitedSlot {
		b.awaitedSlot, a.waitingForSlot = true, append(a.waitingForSlot, b)
	}
}

func (a *agenda) stopAwaitingSlot(b *targetBacklog) {
	if b.awaitedSlot {
		a.waitingForSlot = slices.DeleteFunc(a.waitingForSlot, func(other *targetBacklog) bool { return other == b })
	}
}

func (a *agenda) untilNext() time.Duration {
	first, ok := a.turns.First()
	if !ok {
		return math.MaxInt64
	}
	return time.Until(first.Turn())
}

// take removes the targets whose turn it is, after those that have been waiting for one of the free slots. Put each back with set.
func (a *agenda) take(freeSlots int) (taken []*targetBacklog) {
	n := max(0, min(len(a.waitingForSlot), freeSlots, maxPlans/2))
	for _, b := range a.waitingForSlot[:n] {
		b.awaitedSlot = false
		a.turns.Remove(b)
		taken = append(taken, b)
	}
	a.waitingForSlot = a.waitingForSlot[n:]

	now := time.Now()
	for len(taken) < maxPlans {
		b, ok := a.turns.First()
		if !ok || b.Turn().After(now) {
			break
		}
		a.turns.Remove(b)
		taken = append(taken, b)
	}
	return taken
}
