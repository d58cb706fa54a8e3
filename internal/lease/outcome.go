package lease

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/db"
)

// Fate is what becomes of a claimed job.
type Fate string

// The first three end the job, and are its state from then on.
const (
	Succeeded Fate = "succeeded"
	Dead      Fate = "dead"
	Canceled  Fate = "canceled"
	// Retry counts a failed attempt, and makes the job due after the Outcome's Wait.
	Retry Fate = "retry"
	// Released puts the job back in its place. An attempt, if there was one, is recorded as interrupted.
	Released Fate = "released"
	// Postponed is Released for a job that is due after the Outcome's Wait.
	Postponed Fate = "postponed"
)

func (f Fate) final() bool { return f == Succeeded || f == Dead || f == Canceled }

// Outcome is the end of one claim on one job.
type Outcome struct {
	Ref
	Fate Fate
	// Wait counts from the end of the attempt. With no attempt, it counts from Attempt.Started.
	Wait    time.Duration
	Attempt Attempt
	// CallsBack is set if a success may have a callback. For a death the database always looks.
	CallsBack bool
	// Landed, if set, is called once the outcome is stored. Something waits for that, so it is written at once.
	Landed func()
}

// Attempt is one request. Its Number is 0 if none was made.
type Attempt struct {
	Number int
	// Started is by our monotonic clock. It is stored as an age, so that our wall clock doesn't matter.
	Started  time.Time
	Duration time.Duration
	Status   int
	Error    string
	// URL is where it went, and Location where a redirect pointed.
	URL, Location string
	// Response is as much as a callback gets, and Truncated says that there was more. The attempt keeps 4 KiB of it.
	Response  []byte
	Truncated bool
}

// outcomeArgs is a batch of outcomes as finish.sql and requeue.sql take it, with one element for each.
type outcomeArgs struct {
	Owner                               int64
	JobIDs, Claims, AgesUs, DurationsUs []int64
	Fates, Errors, URLs, Locations      []string
	Numbers                             []int32
	Statuses                            []int16
	Responses                           [][]byte
	WaitsUs                             []pgtype.Int8
	CallsBack, Truncations, Failed      []bool
}

// write stores outcomes whose fates are all final or all not, in one transaction.
// One whose job is no longer under its claim changes nothing, so it is safe to repeat.
func (l *Lease) write(ctx context.Context, outcomes []Outcome) error {
	slices.SortFunc(outcomes, func(a, b Outcome) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Claim, b.Claim)) })
	n := len(outcomes)
	b := &outcomeArgs{
		Owner: l.ID, JobIDs: make([]int64, n), Claims: make([]int64, n), AgesUs: make([]int64, n), DurationsUs: make([]int64, n),
		Fates: make([]string, n), Errors: make([]string, n), URLs: make([]string, n), Locations: make([]string, n),
		Numbers: make([]int32, n), Statuses: make([]int16, n), Responses: make([][]byte, n), WaitsUs: make([]pgtype.Int8, n),
		CallsBack: make([]bool, n), Truncations: make([]bool, n), Failed: make([]bool, n),
	}
	now := time.Now()
	for i := range outcomes {
		o, a := &outcomes[i], &outcomes[i].Attempt
		age := now.Sub(a.Started)
		b.JobIDs[i], b.Claims[i], b.Fates[i] = o.ID, o.Claim, string(o.Fate)
		b.Numbers[i], b.Statuses[i], b.Errors[i], b.Responses[i] = int32(a.Number), int16(a.Status), a.Error, a.Response
		b.AgesUs[i], b.DurationsUs[i] = age.Microseconds(), a.Duration.Microseconds()
		b.URLs[i], b.Locations[i] = a.URL, a.Location
		if o.Fate == Retry || o.Fate == Postponed {
			b.WaitsUs[i] = pgtype.Int8{Int64: max(0, o.Wait-(age-a.Duration)).Microseconds(), Valid: true}
		}
		b.CallsBack[i], b.Truncations[i], b.Failed[i] = o.CallsBack || o.Fate == Dead, a.Truncated, o.Fate == Retry
	}

	tx := l.begin(db.Mode{Timed: metrics.Outcome})
	if outcomes[0].Fate.final() {
		finishQuery.Queue(tx, b)
	} else {
		requeueQuery.Queue(tx, b)
	}
	if err := tx.Commit(ctx, l.Pool); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range outcomes {
		delete(l.claimed, outcomes[i].Ref)
	}
	return nil
}
