package lease

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/turns"
)

const (
	// maxOffered bounds the ranges of one key in one claim.
	maxOffered = 32
	// probeBatch is how many keys one probe looks at.
	probeBatch = 256
)

// Terms are what a target's limits say of its keys. The zero value says nothing.
type Terms struct {
	// Room returns how many of a key's jobs may be claimed. With none, it says how long to leave the key alone; 0 is until Wake.
	Room func(key string) (jobs int, wait time.Duration)
	// Ordered keys give up only their heads. Jobs without a key are never ordered.
	Ordered bool
	// Sample takes one job at random from each key that is not ordered, in place of its first ones.
	Sample bool
}

func (t Terms) room(key string) (jobs int, wait time.Duration) {
	if t.Room == nil {
		return math.MaxInt, 0
	}
	return t.Room(key)
}

func (t Terms) orders(key string) bool { return t.Ordered && key != "" }

// Offer is a part of one key's backlog, taken out for a claim.
type Offer struct {
	Target, Key string
	// Room is the most jobs to claim.
	Room int
	// Jobs is what the claim got.
	Jobs []Job
	// Stuck is set if the claim neither got a job nor moved a range: others hold the rows' locks.
	Stuck bool
	// Unpolled is set if the key's head is due, and can be claimed after the next poll.
	Unpolled bool

	from             *Backlog
	ranges           []offeredRange
	ordered, sampled bool
	// newest, if set, is where to claim from. Such an offer has no ranges.
	newest *Arrival
	// These go back to the key with its ranges.
	served, parked time.Time
	low            int64
}

type offeredRange struct {
	priority int16
	Range
	// spent is set once a claim has seen that nothing is left in it.
	spent bool
}

// Offer divides room evenly among the keys whose turn it is, as far as the terms allow. Their ranges leave
// the backlog, and Claim puts back what is left of them. So a range that is added in between is not
// touched by that claim's result.
func (b *Backlog) Offer(target string, now time.Time, room int, terms Terms) []*Offer {
	b.newcomers, b.unprobed = 0, 0
	offers := b.take(target, now, room, terms, now)
	for i, offer := range offers {
		left := len(offers) - i
		offer.Room = min(offer.Room, (room+left-1)/left)
		room -= offer.Room
		if offer.sampled = terms.Sample; offer.sampled {
			offer.Room = 0
		}
	}
	if b.stale && len(offers) > 0 {
		// Otherwise each would cost a claim of its own. Those that have jobs keep their turns.
		offers = append(offers, b.look(target, now, time.Time{})...)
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
	return b.look(target, now, now)
}

func (b *Backlog) look(target string, now, served time.Time) []*Offer {
	offers := b.take(target, now, probeBatch, Terms{}, served)
	for _, offer := range offers {
		offer.Room = 0
	}
	return offers
}

// take makes an offer for each of the first keys that have room, and counts them as served at the given time.
func (b *Backlog) take(target string, now time.Time, keys int, terms Terms, served time.Time) (offers []*Offer) {
	var taken []*keyLanes
	for len(offers) < keys && b.Due(now) {
		k, _ := b.turns.First()
		room, wait := terms.room(k.key)
		if room == 0 {
			if k.parked = now.Add(wait); wait == 0 {
				k.parked = turns.Never
			}
			b.schedule(k)
			continue
		}
		offers, taken = append(offers, b.offer(target, k, now, room, terms, served)), append(taken, k)
	}
	for _, k := range taken {
		b.schedule(k)
	}
	return offers
}

// offer takes k's due ranges, and its turn. Follow it with schedule.
func (b *Backlog) offer(target string, k *keyLanes, now time.Time, room int, terms Terms, served time.Time) *Offer {
	if served.After(k.served) {
		k.served = served
	}
	offer := &Offer{Target: target, Key: k.key, Room: room, from: b, served: k.served, low: k.low}
	if offer.ordered = terms.orders(k.key); offer.ordered {
		// Its ranges are not read. They are kept in case the key stops being ordered.
		offer.ranges = k.take(turns.Never, math.MaxInt)
	} else {
		offer.ranges = k.take(now, maxOffered)
	}
	b.turns.Remove(k)
	return offer
}

// giveBack returns the ranges that are not spent to the backlog.
func (o *Offer) giveBack() {
	if o.newest != nil {
		return
	}
	var k *keyLanes
	for _, r := range o.ranges {
		if !r.spent {
			k = o.from.open(o.Key)
			k.add(r.priority, r.Range)
		}
	}
	if k == nil {
		o.from.stale = o.from.stale || len(o.Jobs) == 0 && !o.ordered
		return
	}
	if o.low < k.low {
		k.low, k.parked = o.low, o.parked
	}
	k.served = o.served
	o.from.schedule(k)
}
