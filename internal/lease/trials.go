package lease

import (
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
)

// trialsPerArrival is how many jobs stand for a batch. A target that really is down costs each an attempt.
const trialsPerArrival = 4

// Note remembers an arrival of jobs that have not been tried, and the last few before it, up to keep in all.
func (b *Backlog) Note(a Arrival, keep int) {
	if !a.Tried {
		b.recent = append(slices.Delete(b.recent, 0, max(0, len(b.recent)+1-keep)), a)
	}
}

// NoteAgain lets Trials take more from these arrivals, after those that it has yet to use.
func (b *Backlog) NoteAgain(arrivals []Arrival) { b.recent = slices.Insert(b.recent, 0, arrivals...) }

// HasRecent reports whether Trials may have something to claim, now or later.
func (b *Backlog) HasRecent() bool { return len(b.recent) > 0 }

// Trials divides room among the newest arrivals that are due, as far as the terms allow, and forgets those.
// The requests pass the jobs that wait before them, but never an ordered key's head.
func (b *Backlog) Trials(target string, now dbtime.Time, room int, terms Terms) (requests []*ClaimRequest) {
	keyRoom := map[string]int{}
	for i := len(b.recent) - 1; i >= 0 && len(requests) < room; i-- {
		a := b.recent[i]
		if _, known := keyRoom[a.Key]; !known {
			keyRoom[a.Key], _ = terms.room(a.Key)
		}
		k := b.keys[a.Key]
		switch {
		case k == nil: // Its jobs have been claimed.
		case a.First.Due.After(now) || keyRoom[a.Key] == 0:
			continue
		case !terms.orders(a.Key):
			requests = append(requests, &ClaimRequest{Target: target, Key: a.Key, Room: 1, Newest: &a, from: b})
			keyRoom[a.Key]--
		case k.low >= a.First.Job:
			requests = append(requests, b.request(target, k, now, 1, terms, now))
			b.schedule(k)
		}
		b.recent = slices.Delete(b.recent, i, i+1)
	}
	room -= len(requests)
	for _, request := range requests {
		if request.Newest != nil {
			more := min(trialsPerArrival-1, room, keyRoom[request.Key])
			request.Room, room, keyRoom[request.Key] = 1+more, room-more, keyRoom[request.Key]-more
		}
	}
	return requests
}

type newestArgs struct {
	Owner, Claim  int64
	Places        []int64
	Targets, Keys []string
	Rooms         []int32
	rangeArgs
}

// queueNewest adds to a claim the requests that Trials made from arrivals. They move no range of the backlog.
func queueNewest(tx *db.Tx, owner, number int64, requests []*ClaimRequest) {
	args := &newestArgs{Owner: owner, Claim: number}
	for i, request := range requests {
		if a := request.Newest; a != nil {
			args.Places, args.Rooms = append(args.Places, int64(i+1)), append(args.Rooms, int32(request.Room))
			args.Targets, args.Keys = append(args.Targets, a.Target), append(args.Keys, a.Key)
			args.add(a.Priority, a.First, a.LastDue)
		}
	}
	if len(args.Places) > 0 {
		claimNewestQuery.Queue(tx, args).Query(db.Each(func(rows pgx.Rows) error { return scanJob(rows, number, requests) }))
	}
}
