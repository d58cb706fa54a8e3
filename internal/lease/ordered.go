package lease

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
)

// takenPause is how long a key waits when another has its head. That head may end without an arrival.
const takenPause = 250 * time.Millisecond

// headClaim is the part of a claim that is for ordered keys. It takes nothing but a key's head: its unfinished job with the lowest id.
type headClaim struct {
	number int64
	// polled is when the last poll began.
	polled   dbtime.Time
	requests []*ClaimRequest
	// heads has, for each request, the head that was found, if any.
	heads []Position
}

func newHeadClaim(number int64, requests []*ClaimRequest, polled dbtime.Time) *headClaim {
	c := &headClaim{number: number, polled: polled}
	for _, request := range requests {
		if request.ordered {
			c.requests = append(c.requests, request)
		}
	}
	c.heads = make([]Position, len(c.requests))
	return c
}

func (c *headClaim) queue(tx *db.Tx, owner int64) {
	var targets, keys []string
	var lows []int64
	for _, request := range c.requests {
		targets, keys, lows = append(targets, request.Target), append(keys, request.Key), append(lows, request.low)
	}
	if len(c.requests) > 0 {
		tx.Queue(claimHeadsSQL, owner, c.number, targets, keys, lows, c.polled.Std()).Query(db.Each(c.scan))
	}
}

func (c *headClaim) scan(rows pgx.Rows) error {
	var n, failures, size int
	var head Position
	var taken bool
	if err := rows.Scan(&n, &head.Job, &failures, &size, &head.Due, &taken); err != nil {
		return err
	}
	if c.heads[n-1] = head; taken {
		c.requests[n-1].Jobs = []Job{{Ref{head.Job, c.number}, failures + 1, size, head.Due}}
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
		case head.Due.After(c.polled):
			request.parked, request.Unpolled = head.Due, !head.Due.After(request.served)
		default:
			request.parked = request.served.Add(takenPause)
		}
	}
}
