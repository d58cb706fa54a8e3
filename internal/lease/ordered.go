package lease

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
)

// takenPause is how long a key waits when another has its head. That head may end without an arrival.
const takenPause = 250 * time.Millisecond

// headClaim is the part of a claim that is for ordered keys. It takes a key's head, its unfinished job
// with the lowest id, and for a batch the jobs that follow that.
type headClaim struct {
	Owner, Claim int64
	// Polled is when the last poll began.
	Polled time.Time

	// One element for each request. heads has the head that was found, if any.
	requests      []*ClaimRequest
	Targets, Keys []string
	Lows          []int64
	Rooms         []int32
	heads         []Position
}

func newHeadClaim(owner, number int64, requests []*ClaimRequest, read *bookmark) *headClaim {
	c := &headClaim{Owner: owner, Claim: number, Polled: read.began.Std()}
	for _, request := range requests {
		if request.ordered {
			c.requests, c.heads = append(c.requests, request), append(c.heads, Position{})
			c.Targets, c.Keys = append(c.Targets, request.Target), append(c.Keys, request.Key)
			c.Lows, c.Rooms = append(c.Lows, request.low), append(c.Rooms, int32(request.Room))
		}
	}
	return c
}

func (c *headClaim) queue(tx *db.Tx) {
	switch {
	case len(c.requests) == 0:
	case slices.Max(c.Rooms) > 1:
		claimRunsQuery.Queue(tx, c).Query(db.Each(c.scan))
	default:
		claimHeadsQuery.Queue(tx, c).Query(db.Each(c.scan))
	}
}

func (c *headClaim) scan(rows pgx.Rows) error {
	var n, failures, size int
	var job Position
	var taken bool
	if err := rows.Scan(&n, &job.Job, &failures, &size, &job.Due, &taken); err != nil {
		return err
	}
	request := c.requests[n-1]
	if len(request.Jobs) == 0 {
		c.heads[n-1] = job
	}
	if taken {
		request.Jobs = append(request.Jobs, Job{Ref{job.Job, c.Claim}, failures + 1, size, job.Due})
	}
	return nil
}

// advance raises each key's low-water mark to its head, and says when to look again.
func (c *headClaim) advance() {
	for i, request := range c.requests {
		head := c.heads[i]
		request.low = head.Job
		switch {
		case head.Job == 0:
			request.ranges = nil
		case len(request.Jobs) > 0:
		case head.Due.After(dbtime.Of(c.Polled)):
			request.parked, request.Unpolled = head.Due, !head.Due.After(request.served)
		default:
			request.parked = request.served.Add(takenPause)
		}
	}
}
