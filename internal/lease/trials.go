package lease

import (
	"slices"
	"time"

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
			requests = append(requests, &ClaimRequest{Target: target, Key: a.Key, Room: 1, Newest: &a})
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

// queueNewest adds to a claim the requests that Trials made from arrivals. They move no range of the backlog.
func queueNewest(tx *db.Tx, owner, number int64, requests []*ClaimRequest) {
	var places, firstJobs []int64
	var targets, keys []string
	var priorities []int16
	var rooms []int32
	var firstDues, lastDues []time.Time
	for i, request := range requests {
		if a := request.Newest; a != nil {
			places, rooms = append(places, int64(i+1)), append(rooms, int32(request.Room))
			targets, keys, priorities = append(targets, a.Target), append(keys, a.Key), append(priorities, a.Priority)
			firstDues, firstJobs, lastDues = append(firstDues, a.First.Due.Std()), append(firstJobs, a.First.Job), append(lastDues, a.LastDue.Std())
		}
	}
	if len(places) > 0 {
		tx.Queue(claimNewestSQL, owner, number, places, targets, keys, priorities, rooms, firstDues, firstJobs, lastDues).
			Query(db.Each(func(rows pgx.Rows) error { return scanJob(rows, number, requests) }))
	}
}
