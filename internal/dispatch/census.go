package dispatch

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

const (
	// A census is taken twice in each lease period, and at least every censusEvery.
	censusEvery   = 7500 * time.Millisecond
	censusTimeout = time.Minute
	// censusRest is how many times as long as it took a dispatcher rests after a census, so that a vast backlog can't keep it counting.
	censusRest = 4
)

// surveyRequests asks the claimer, which alone may touch the backlogs, for a copy of their ranges. It closes the
// channel without one while it is still searching for the lanes.
type surveyRequests chan chan<- lease.Survey

// census counts each target's waiting jobs for the whole fleet, whenever it is the first to ask.
type census struct {
	lease   *lease.Lease
	surveys surveyRequests
	trouble *db.ErrorLog
}

func (c census) run(ctx context.Context) {
	every := min(censusEvery, c.lease.Period/2)
	for pause := every / 8; db.Sleep(ctx, pause) == nil; {
		began := time.Now()
		left, err := c.take(ctx, every)
		if err != nil && ctx.Err() == nil {
			c.trouble.Report("counting the waiting jobs", err)
			left = every
		}
		took := time.Since(began)
		pause = max(left-took, min(censusRest*took, censusTimeout)) + rand.N(every/50)
	}
}

func (c census) take(ctx context.Context, every time.Duration) (left time.Duration, err error) {
	bounded, cancel := context.WithTimeout(ctx, dbTimeout)
	defer cancel()
	slot, left, err := c.lease.BeginCensus(bounded, every)
	if err != nil || slot == nil {
		return left, err
	}
	ctx, cancel = context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	answer := make(chan lease.Survey, 1)
	select {
	case c.surveys <- answer:
	case <-ctx.Done():
		return left, ctx.Err()
	}
	survey, whole := <-answer
	if !whole {
		return left, nil
	}
	return left, c.lease.TakeCensus(ctx, *slot, survey)
}

// survey answers a request of the census.
func (c *claimer) survey(answer chan<- lease.Survey) {
	defer close(answer)
	if !c.knowsAllLanes {
		return
	}
	var all lease.Survey
	for name, b := range c.backlogs {
		all = all.Add(name, &b.jobs)
	}
	answer <- all
}
