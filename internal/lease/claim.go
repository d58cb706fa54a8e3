package lease

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/db"
)

// Ref is a job under one claim. An outcome counts only while the job is still under that claim.
type Ref struct{ ID, Claim int64 }

// Job is a claimed job. Its Payload is read after the claim has committed.
type Job struct {
	Ref
	// Attempt is the number of the attempt to make, from 1.
	Attempt  int
	BodySize int
	Due      dbtime.Time
}

// Claim takes due jobs for the requests, in one transaction and one round trip, and sets their Jobs.
// Whatever happens, the ranges that may still hold unowned rows go back to their backlogs.
// Each job must be given an outcome, through a Recorder.
func (l *Lease) Claim(ctx context.Context, requests []*ClaimRequest) error {
	defer func() {
		for _, request := range requests {
			request.giveBack()
		}
	}()
	if err := l.settleDoubt(ctx); err != nil {
		return err
	}
	l.lastClaim++
	c, heads := newClaim(l.ID, l.lastClaim, requests), newHeadClaim(l.ID, l.lastClaim, requests, l.read.Load())
	// To lose a claim in a crash means only that its jobs are sent again. Their
	// keys stay held in this process meanwhile, so that is true of ordered jobs too.
	tx := l.begin(db.Mode{Lossy: true, Timed: metrics.Claim})
	for i, request := range c.requests {
		if request.sampled {
			claimSampleQuery.Queue(tx, c.sample(i)).Query(db.Each(c.scanJob))
		}
	}
	if len(c.requests) > 0 {
		claimQuery.Queue(tx, c).Query(db.Each(c.scanJob))
		remainingQuery.Queue(tx, c).Query(db.Each(c.scanHead))
	}
	heads.queue(tx)
	queueNewest(tx, l.ID, c.Claim, requests)
	if err := tx.Commit(ctx, l.Pool); err != nil {
		l.doubt = c.Claim
		for _, request := range requests {
			request.Jobs = nil
		}
		return err
	}

	c.advance()
	heads.advance()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, request := range requests {
		for _, job := range request.Jobs {
			l.claimed[job.Ref] = request.Target
		}
	}
	return nil
}

// claim is one claim's unordered requests as the arrays that its two statements take, and what they answer.
type claim struct {
	Owner, Claim int64
	requests     []*ClaimRequest

	// One element for each request.
	Targets, Keys                  []string
	FirstRanges, LastRanges, Rooms []int32

	// One element for each range.
	rangeArgs
	heads []Position
}

// rangeArgs is ranges of the claim index, as the statements that claim take them.
type rangeArgs struct {
	Priorities          []int16
	FirstDues, LastDues []time.Time
	FirstJobs           []int64
}

func (r *rangeArgs) add(priority int16, first Position, lastDue dbtime.Time) {
	r.Priorities, r.LastDues = append(r.Priorities, priority), append(r.LastDues, lastDue.Std())
	r.FirstDues, r.FirstJobs = append(r.FirstDues, first.Due.Std()), append(r.FirstJobs, first.Job)
}

func newClaim(owner, number int64, requests []*ClaimRequest) *claim {
	c := &claim{Owner: owner, Claim: number}
	for _, request := range requests {
		if request.ordered || request.Newest != nil {
			continue
		}
		c.requests = append(c.requests, request)
		c.Targets, c.Keys = append(c.Targets, request.Target), append(c.Keys, request.Key)
		c.Rooms = append(c.Rooms, int32(request.Room))
		c.FirstRanges = append(c.FirstRanges, int32(len(c.Priorities)+1))
		for _, r := range request.ranges {
			c.add(r.priority, r.First, r.LastDue)
		}
		c.LastRanges = append(c.LastRanges, int32(len(c.Priorities)))
	}
	c.heads = make([]Position, len(c.Priorities))
	return c
}

type sampleArgs struct {
	Owner, Claim, Place int64
	Target, Key         string
	rangeArgs
}

// sample is the arguments with which request i takes one job at random.
func (c *claim) sample(i int) *sampleArgs {
	args := &sampleArgs{Owner: c.Owner, Claim: c.Claim, Place: int64(i + 1), Target: c.Targets[i], Key: c.Keys[i]}
	for _, r := range c.requests[i].ranges {
		args.add(r.priority, r.First, r.LastDue)
	}
	return args
}

func (c *claim) scanJob(rows pgx.Rows) error { return scanJob(rows, c.Claim, c.requests) }

// scanJob gives a claimed job to the request whose place, from 1, the row begins with.
func scanJob(rows pgx.Rows, claim int64, requests []*ClaimRequest) error {
	var row struct {
		request, id    int64
		failures, size int32
		due            dbtime.Time
	}
	if err := rows.Scan(&row.request, &row.id, &row.failures, &row.size, &row.due); err != nil {
		return err
	}
	request := requests[row.request-1]
	request.Jobs = append(request.Jobs, Job{Ref{row.id, claim}, int(row.failures) + 1, int(row.size), row.due})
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
	for _, request := range c.requests {
		request.Stuck = len(request.Jobs) == 0
		for i := range request.ranges {
			r := &request.ranges[i]
			request.Stuck = request.Stuck && r.First.compare(heads[i]) == 0
			r.First, r.spent = heads[i], heads[i].Job == 0
		}
		heads = heads[len(request.ranges):]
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
	for ref := range l.claimed {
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
