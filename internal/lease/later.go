package lease

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/attempttoken"
	"github.com/sluice/sluice/internal/db"
)

// ParkedAttempt is one that was accepted with a 202, to be finished later. It holds a slot, and belongs to no dispatcher.
type ParkedAttempt struct {
	Ref
	Target, Key string
}

// Settlement says that an attempt which was to be finished later is over.
type Settlement struct {
	Ref
	Target string
	// Status is 200 if it succeeded, 500 if it failed, and 0 if its job was canceled.
	Status int
}

// ParkedAttempts returns those of the targets.
func (l *Lease) ParkedAttempts(ctx context.Context, targets []string) (all []ParkedAttempt, err error) {
	tx := l.begin(db.Mode{Read: true})
	tx.Queue(parkedSQL, targets).Query(db.Each(func(rows pgx.Rows) error {
		var p ParkedAttempt
		err := rows.Scan(&p.Target, &p.Key, &p.ID, &p.Claim)
		all = append(all, p)
		return err
	}))
	err = tx.Commit(ctx, l.Pool)
	return all, err
}

// AttemptToken returns the token that settles the attempt at a job whose payload has been read.
func (l *Lease) AttemptToken(job Ref, p *Payload) string {
	return attempttoken.New(*l.idKey.Load(), attempttoken.Claim{Job: p.PublicID, Lease: l.ID, Claim: job.Claim})
}

// queuePark parks the outcomes' jobs, and then sets each outcome's Parked.
func (l *Lease) queuePark(tx *db.Tx, args *outcomeArgs, outcomes []Outcome) {
	parkQuery.Queue(tx, args)
	// The write may be a repeat, so what it has changed doesn't tell.
	const query = "select job_id, claim from sluice.queue where job_id = any ($1) and (owner = -$2::bigint) is true"
	tx.Queue(query, args.JobIDs, l.ID).Query(func(rows pgx.Rows) error {
		var ref Ref
		parked := map[Ref]bool{}
		_, err := pgx.ForEachRow(rows, []any{&ref.ID, &ref.Claim}, func() error {
			parked[ref] = true
			return nil
		})
		for _, o := range outcomes {
			if o.Parked != nil {
				*o.Parked = parked[o.Ref]
			}
		}
		return err
	})
}
