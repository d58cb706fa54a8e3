package lease

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
)

const (
	// maxTaken bounds the ranges of one key in one claim.
	maxTaken = 32
	// lookupBatch is how many keys one call of Lookups looks at.
	lookupBatch = 256
)

// Terms are what a target's limits say of its keys. The zero value says nothing.
type Terms struct {
	// Room returns how many of a key's jobs may be claimed. With none, it says how long to leave the key alone; 0 is until Wake.
	Room func(key string) (jobs int, wait time.Duration)
	// Ordered keys give up only their heads, or one Batch from there. Jobs without a key are never ordered.
	Ordered bool
	// Sample takes one job at random from each key that is not ordered, in place of its first ones.
	Sample bool
	// Batch, if set, returns how many of a key's jobs to claim for each one that there is room for.
	Batch func(key string) int
}

func (t Terms) room(key string) (jobs int, wait time.Duration) {
	if t.Room == nil {
		return math.MaxInt, 0
	}
	return t.Room(key)
}

func (t Terms) orders(key string) bool { return t.Ordered && key != "" }

// ClaimRequest is a part of one key's backlog, taken out for a claim.
type ClaimRequest struct {
	Target, Key string
	// Room is the most jobs to claim.
	Room int
	// Jobs is what the claim got.
	Jobs []Job
	// Stuck is set if the claim neither got a job nor moved a range: others hold the rows' locks.
	Stuck bool
	// Unpolled is set if the key's head is due, and can be claimed after the next poll.
	Unpolled bool
	// Newest, if set, is the arrival whose last jobs are claimed. Such a request has no ranges.
	Newest *Arrival

	from             *Backlog
	ranges           []takenRange
	ordered, sampled bool
	// These go back to the key with its ranges.
	served, parked dbtime.Time
	low            int64
	pile           pile
	// gathered is the most jobs that the key's pile lets go.
	gathered int
}

type takenRange struct {
	priority int16
	Range
	// spent is set once a claim has seen that nothing is left in it.
	spent bool
}

// Requests divides room evenly among the keys whose turn it is, as far as the terms allow. Their ranges leave
// the backlog, and Claim puts back what is left of them. So a range that is added in between is not
// touched by that claim's result.
func (b *Backlog) Requests(target string, now dbtime.Time, room int, terms Terms) []*ClaimRequest {
	b.newcomers, b.unchecked = 0, 0
	b.keepDeadline()
	requests := b.take(target, now, room, terms, now)
	for i, request := range requests {
		left := len(requests) - i
		request.Room = min(request.Room, (room+left-1)/left)
		room -= request.Room
		if terms.Batch != nil {
			request.Room *= terms.Batch(request.Key)
		}
		request.Room = min(request.Room, request.gathered)
		request.sampled = terms.Sample && !request.ordered
		if request.sampled {
			request.Room = 0
		}
	}
	if b.stale && len(requests) > 0 {
		// Otherwise each would cost a claim of its own. Those that have jobs keep their turns.
		requests = append(requests, b.look(target, now, dbtime.Time{})...)
	}
	b.stale = false
	return requests
}

// Lookups makes requests that claim nothing and only look, once enough keys have gathered. A dispatcher that
// can't claim would otherwise remember every key, long after others have served it.
func (b *Backlog) Lookups(target string, now dbtime.Time) []*ClaimRequest {
	if b.unchecked < lookupBatch {
		return nil
	}
	b.unchecked -= lookupBatch
	b.keepDeadline()
	return b.look(target, now, now)
}

func (b *Backlog) look(target string, now, served dbtime.Time) []*ClaimRequest {
	requests := b.take(target, now, lookupBatch, Terms{}, served)
	for _, request := range requests {
		request.Room = 0
	}
	return requests
}

// take makes a request for each of the first keys that have room, and counts them as served at the given time.
func (b *Backlog) take(target string, now dbtime.Time, keys int, terms Terms, served dbtime.Time) (requests []*ClaimRequest) {
	var taken []*keyLanes
	// In a ranked backlog, all the room goes to one priority.
	for least := int16(math.MinInt16); len(requests) < keys; {
		k, priority := b.nextKey(now, least)
		if k == nil {
			break
		}
		room, wait := terms.room(k.key)
		if room == 0 {
			k.parked = now.Add(wait)
			if wait == 0 {
				k.parked = never
			}
			b.schedule(k)
			continue
		}
		request := b.request(target, k, now, room, terms, served)
		if !request.ordered {
			request.ranges = k.take(now, maxTaken, priority)
		}
		requests, taken, least = append(requests, request), append(taken, k), priority
	}
	for _, k := range taken {
		b.schedule(k)
	}
	return requests
}

// request takes k's turn, and an ordered key's ranges. Follow it with schedule.
func (b *Backlog) request(target string, k *keyLanes, now dbtime.Time, room int, terms Terms, served dbtime.Time) *ClaimRequest {
	request := &ClaimRequest{
		Target: target, Key: k.key, Room: room, from: b, served: dbtime.Later(k.served, served), low: k.low,
		pile: k.pile.waitingFrom(k.waitsFrom()), gathered: k.pile.ready(b.byKey, k.waitsFrom(), now),
	}
	k.served, k.pile = request.served, pile{}
	request.ordered = terms.orders(k.key)
	if request.ordered {
		// Its ranges are not read. They are kept in case the key stops being ordered.
		request.ranges, request.Room = k.take(never, math.MaxInt, math.MinInt16), 1
	}
	b.unschedule(k)
	return request
}

// giveBack returns the ranges that are not spent to the backlog.
func (c *ClaimRequest) giveBack() {
	c.from.pile = c.from.pile.less(len(c.Jobs))
	if c.Newest != nil {
		return
	}
	var k *keyLanes
	for _, r := range c.ranges {
		if !r.spent {
			k = c.from.open(c.Key)
			k.add(r.priority, r.Range)
		}
	}
	if k == nil {
		c.from.stale = c.from.stale || len(c.Jobs) == 0 && !c.ordered
		return
	}
	if c.low < k.low {
		k.low, k.parked = c.low, c.parked
	}
	k.served = c.served
	if c.leftDueJobs(k) {
		k.pile = c.pile.less(len(c.Jobs))
	}
	c.from.schedule(k)
}

// leftDueJobs is for giveBack. An ordered key's ranges don't move, so they can't tell.
func (c *ClaimRequest) leftDueJobs(k *keyLanes) bool {
	if c.ordered {
		return len(c.Jobs) == 0 || len(c.Jobs) == c.Room
	}
	return c.Room == 0 || !k.firstDue().After(c.served)
}
