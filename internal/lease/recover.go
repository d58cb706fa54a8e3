package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

// suspectLapses is how many lapsed leases in a row put a job off: it may be what kills the dispatchers. No number of them ends it.
const suspectLapses = 5

const lapsedError = "interrupted: its dispatcher's lease lapsed"

// Recovery is one lapsed lease whose jobs and shares were handed on.
type Recovery struct {
	Dispatcher int64
	Jobs       int
}

// Fleet is what Recover found.
type Fleet struct {
	Recovered []Recovery
	// Live counts the leases that have not expired, and NextExpiry is the time until one could.
	Live       int
	NextExpiry time.Duration
}

// leaseMark is a low-water mark for sluice.leases.
type leaseMark struct {
	epoch string
	since time.Time
}

// Recoverer looks for expired leases. The zero value is ready.
type Recoverer struct{ mark leaseMark }

// Recover hands on the jobs and shares of every expired lease. Any number of dispatchers may do so at once.
func (r *Recoverer) Recover(ctx context.Context, pool *pgxpool.Pool) (fleet Fleet, err error) {
	var expired bool
	var next leaseMark
	err = db.Reading.QueryRow(ctx, pool, fleetSQL, r.mark.epoch, r.mark.since).
		Scan(&expired, &fleet.NextExpiry, &fleet.Live, &next.epoch, &next.since)
	if err != nil {
		return Fleet{}, err
	}
	r.mark = next
	if !expired {
		return fleet, nil
	}
	// The lapse commits first. A claim that comes after that takes nothing, and
	// one that came before has ended by the time we have the exclusive lock.
	var lapsed []int64
	tx := db.Begin(db.Mode{})
	tx.Queue(lapseSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&lapsed) })
	if err := tx.Commit(ctx, pool); err != nil {
		return Fleet{}, err
	}
	for _, id := range lapsed {
		jobs, failure := recoverOne(ctx, pool, id)
		if failure == nil {
			fleet.Recovered = append(fleet.Recovered, Recovery{id, jobs})
		}
		err = errors.Join(err, failure)
	}
	return fleet, err
}

func recoverOne(ctx context.Context, pool *pgxpool.Pool, id int64) (jobs int, err error) {
	err = exclusively(ctx, pool, id, func(tx *db.Tx) {
		putOff := fmt.Sprintf("%s; after %d or more in a row, the job waits before its next try", lapsedError, suspectLapses)
		tx.Queue(recoverSQL, id, lapsedError, suspectLapses, putOff).QueryRow(func(row pgx.Row) error { return row.Scan(&jobs, nil) })
	})
	return jobs, err
}

// exclusively runs a transaction while none under the lease id can. One that
// is stuck half way, behind a frozen process or a silent link, has its session ended.
func exclusively(ctx context.Context, pool *pgxpool.Pool, id int64, compose func(*db.Tx)) error {
	try := func() error {
		tx := db.Begin(db.Mode{})
		tx.Queue("select pg_advisory_xact_lock($1)", id)
		compose(tx)
		return tx.Commit(ctx, pool)
	}
	if err := try(); !db.LockTimedOut(err) {
		return err
	}
	tx := db.Begin(db.Mode{})
	tx.Queue(evictSQL, id)
	if err := tx.Commit(ctx, pool); err != nil {
		return err
	}
	return try()
}
