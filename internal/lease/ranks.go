package lease

import (
	"math"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/base/turns"
)

// ranks has the keys' turns again, for each priority apart. Only a backlog whose priorities count across keys has it.
type ranks map[int16]*turns.Queue[*laneTurn]

type laneTurn struct {
	turns.Place
	of       *keyLanes
	priority int16
}

// RankAcrossKeys says whether a higher priority goes first across keys, and not only within each.
func (b *Backlog) RankAcrossKeys(on bool) {
	if on == (b.ranks != nil) {
		return
	}
	b.ranks = nil
	if on {
		b.ranks = ranks{}
	}
	for _, k := range b.keys {
		k.ranked = nil
		b.schedule(k)
	}
}

func (r ranks) remove(k *keyLanes) {
	for _, turn := range k.ranked {
		r[turn.priority].Remove(turn)
	}
	k.ranked = k.ranked[:0]
}

// set gives each of k's lanes a turn, which comes no earlier than k's own.
func (r ranks) set(k *keyLanes) {
	r.remove(k)
	for _, lane := range k.lanes {
		if r[lane.priority] == nil {
			r[lane.priority] = &turns.Queue[*laneTurn]{}
		}
		turn := &laneTurn{of: k, priority: lane.priority}
		r[lane.priority].Set(turn, dbtime.Later(dbtime.Of(k.Turn()), lane.cursor[0].First.Due).Std())
		k.ranked = append(k.ranked, turn)
	}
}

// nextKey returns the key whose turn it is, or nil. In a ranked backlog that is among those with the highest priority
// that is due, which it returns too, and there is none if that is below least.
func (b *Backlog) nextKey(now dbtime.Time, least int16) (k *keyLanes, priority int16) {
	if b.ranks == nil {
		if b.keyIsDue(now) {
			k, _ = b.turns.First()
		}
		return k, math.MinInt16
	}
	for p, queue := range b.ranks {
		if first, ok := queue.First(); ok && p >= least && !first.Turn().After(now.Std()) {
			k, least = first.of, p
		}
	}
	return k, least
}
