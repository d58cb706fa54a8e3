package lease

import (
	"context"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
)

// Overdue says since when a job of a target has been due. The zero value is no job.
type Overdue struct {
	Target string
	Since  dbtime.Time
}

// Oldest finds the unowned job that has been due the longest in the given targets' backlogs, if it was due by then.
//
// A range only bounds its rows: another dispatcher may have taken them, and an ordered key's ranges don't move. So it reads
// the first rows of the keys that look oldest, and starts their ranges there, which brings the next ones up for the next call.
// Like Claim, it belongs to the Poller's goroutine.
func (l *Lease) Oldest(ctx context.Context, backlogs map[string]*Backlog, by dbtime.Time) (oldest Overdue, err error) {
	requests := requestOldest(backlogs, by)
	if len(requests) == 0 {
		return oldest, nil
	}
	defer func() {
		for _, request := range requests {
			request.giveBack()
		}
	}()
	c := newClaim(0, 0, requests)
	tx := l.begin(db.Mode{Read: true})
	remainingQuery.Queue(tx, c).Query(db.Each(c.scanHead))
	if err := tx.Commit(ctx, l.Pool); err != nil {
		return oldest, err
	}
	c.advance()
	for _, request := range requests {
		for _, r := range request.ranges {
			if since := request.from.lateFrom(r.First.Due); !r.spent && !since.After(by) {
				oldest, by = Overdue{request.Target, since}, since
			}
		}
	}
	return oldest, nil
}

// lateFrom is when a job that came due at the given time has waited as long as it may for its batch to fill.
func (b *Backlog) lateFrom(due dbtime.Time) dbtime.Time {
	return due.Add(max(b.whole.Wait, b.byKey.Wait))
}

// requestOldest takes out the due ranges of the keys whose ranges begin first, and leaves their turns as they are.
func requestOldest(backlogs map[string]*Backlog, by dbtime.Time) (requests []*ClaimRequest) {
	type candidate struct {
		Overdue
		*keyLanes
	}
	var all []candidate
	for target, b := range backlogs {
		for _, k := range b.keys {
			if first := b.lateFrom(k.firstDue()); !first.After(by) {
				all = append(all, candidate{Overdue{target, first}, k})
			}
		}
	}
	slices.SortFunc(all, func(a, b candidate) int { return a.Since.Compare(b.Since) })
	for _, k := range all[:min(len(all), lookupBatch)] {
		b := backlogs[k.Target]
		requests = append(requests, &ClaimRequest{
			Target: k.Target, Key: k.key, from: b, ranges: k.take(by, maxTaken, math.MinInt16),
			served: k.served, parked: k.parked, low: k.low, pile: k.pile,
		})
		b.schedule(k.keyLanes)
	}
	return requests
}
