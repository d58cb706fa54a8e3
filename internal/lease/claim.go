package lease

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/metrics"
)

// Ref is a job under one claim. An outcome counts only while the job is still under that claim.
type Ref struct{ ID, Claim int64 }

// Job is a claimed job. Its Payload is read after the claim has committed.
type Job struct {
	Ref
	// Attempt is the number of the attempt to make, from 1.
	Attempt  int
	BodySize int
	// Due is by the database's clock.
	Due time.Time
}

// Claim takes due jobs for the offers, in one transaction and one round trip, and sets their Jobs.
// Whatever happens, the ranges that may still hold unowned rows go back to their backlogs.
// Each job must be given an outcome, through a Recorder.
func (l *Lease) Claim(ctx context.Context, offers []*Offer) error {
	defer func() {
		for _, offer := range offers {
			offer.giveBack()
		}
	}()
	if err := l.settleDoubt(ctx); err != nil {
		return err
	}
	l.lastClaim++
	c, heads := newClaim(l.lastClaim, offers), newHeadClaim(l.lastClaim, offers, l.read.Load().began)
	// To lose a claim in a crash means only that its jobs are sent again. Their
	// keys stay held in this process meanwhile, so that is true of ordered jobs too.
	tx := l.begin(db.Mode{Lossy: true, Timed: metrics.Claim})
	for i, offer := range c.offers {
		if offer.sampled {
			tx.Queue(claimSampleSQL, c.sampleArguments(l.ID, i)...).Query(db.Each(c.scanJob))
		}
	}
	if len(c.offers) > 0 {
		tx.Queue(claimSQL, c.claimArguments(l.ID)...).Query(db.Each(c.scanJob))
		tx.Queue(remainingSQL, c.remainingArguments()...).Query(db.Each(c.scanHead))
	}
	heads.queue(tx, l.ID)
	queueNewest(tx, l.ID, c.number, offers)
	if err := tx.Commit(ctx, l.Pool); err != nil {
		l.doubt = c.number
		for _, offer := range offers {
			offer.Jobs = nil
		}
		return err
	}

	c.advance()
	heads.advance()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, offer := range offers {
		for _, job := range offer.Jobs {
			l.held[job.Ref] = struct{}{}
		}
	}
	return nil
}

// claim is one claim's unordered offers as the arrays that its two statements take, and what they answer.
type claim struct {
	number int64
	offers []*Offer

	// One element for each offer.
	targets, keys                  []string
	firstRanges, lastRanges, rooms []int32

	// One element for each range.
	priorities          []int16
	firstDues, lastDues []time.Time
	firstJobs           []int64
	heads               []Position
}

func newClaim(number int64, offers []*Offer) *claim {
	c := &claim{number: number}
	for _, offer := range offers {
		if offer.ordered || offer.newest != nil {
			continue
		}
		c.offers = append(c.offers, offer)
		c.targets, c.keys = append(c.targets, offer.Target), append(c.keys, offer.Key)
		c.rooms = append(c.rooms, int32(offer.Room))
		c.firstRanges = append(c.firstRanges, int32(len(c.priorities)+1))
		for _, r := range offer.ranges {
			c.priorities, c.lastDues = append(c.priorities, r.priority), append(c.lastDues, r.LastDue)
			c.firstDues, c.firstJobs = append(c.firstDues, r.First.Due), append(c.firstJobs, r.First.Job)
		}
		c.lastRanges = append(c.lastRanges, int32(len(c.priorities)))
	}
	c.heads = make([]Position, len(c.priorities))
	return c
}

func (c *claim) claimArguments(owner int64) []any {
	return []any{owner, c.number, c.targets, c.keys, c.firstRanges, c.lastRanges, c.rooms, c.priorities, c.firstDues, c.firstJobs, c.lastDues}
}

func (c *claim) sampleArguments(owner int64, offer int) []any {
	from, to := c.firstRanges[offer]-1, c.lastRanges[offer]
	return []any{owner, c.number, c.targets[offer], c.keys[offer],
		c.priorities[from:to], c.firstDues[from:to], c.firstJobs[from:to], c.lastDues[from:to], offer + 1}
}

func (c *claim) remainingArguments() []any {
	return []any{c.targets, c.keys, c.firstRanges, c.lastRanges, c.priorities, c.firstDues, c.firstJobs, c.lastDues}
}

func (c *claim) scanJob(rows pgx.Rows) error { return scanJob(rows, c.number, c.offers) }

// scanJob gives a claimed job to the offer whose place, from 1, the row begins with.
func scanJob(rows pgx.Rows, claim int64, offers []*Offer) error {
	var row struct {
		offer, id      int64
		failures, size int32
		due            time.Time
	}
	if err := rows.Scan(&row.offer, &row.id, &row.failures, &row.size, &row.due); err != nil {
		return err
	}
	offer := offers[row.offer-1]
	offer.Jobs = append(offer.Jobs, Job{Ref{row.id, claim}, int(row.failures) + 1, int(row.size), row.due})
	return nil
}

func (c *claim) scanHead(rows pgx.Rows) error {
	var r int
	var head Position
	if err := rows.Scan(&r, &head.Due, &head.Job); err != nil {
		return err
	}
	c.heads[r-1] = head
	return nil
}

// advance starts each range at its first remaining row, which leaves the dead entries behind.
func (c *claim) advance() {
	heads := c.heads
	for _, offer := range c.offers {
		offer.Stuck = len(offer.Jobs) == 0
		for i := range offer.ranges {
			r := &offer.ranges[i]
			offer.Stuck = offer.Stuck && r.First.compare(heads[i]) == 0
			r.First, r.spent = heads[i], heads[i].Job == 0
		}
		heads = heads[len(offer.ranges):]
	}
}

// settleDoubt deals with a claim whose answer was lost, which may have committed or may yet.
// It gives back what such a claim took, and voids its number in case it is still on its way.
func (l *Lease) settleDoubt(ctx context.Context) error {
	if l.doubt == 0 {
		return nil
	}
	var jobs, claims []int64
	l.mu.Lock()
	for ref := range l.held {
		if ref.Claim >= l.doubt {
			jobs, claims = append(jobs, ref.ID), append(claims, ref.Claim)
		}
	}
	l.mu.Unlock()

	err := exclusively(ctx, l.Pool, l.ID, func(tx *db.Tx) {
		tx.Queue(releaseStraysSQL, l.ID, l.doubt, jobs, claims)
		tx.Queue("update sluice.dispatchers set first_claim = $2 where id = $1", l.ID, l.lastClaim+1)
	})
	if err == nil {
		l.doubt = 0
	}
	return err
}
