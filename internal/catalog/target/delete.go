package target

import (
	"context"
	_ "embed"
	"errors"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/has_jobs.sql
	hasJobsSQL string
	//go:embed sql/named_by.sql
	namedBySQL string
	//go:embed sql/cancel_orphans.sql
	cancelOrphansSQL string
	//go:embed sql/cancel_parked.sql
	cancelParkedSQL string
)

const cancelTimeout = 30 * time.Second

// A target is deleted in two steps. delete.sql makes it a tombstone that keeps its settings, which a late job would bring back.
// erase.sql then wipes those, and makes orphans of its jobs. A DELETE takes both steps at once, and a document a day apart.

// Delete refuses, without force, while the target is in use.
func (kindStore) Delete(ctx context.Context, tx catalog.Tx, name string, force bool) error {
	if !force {
		if err := checkIdle(ctx, tx, name); err != nil {
			return err
		}
	}
	var batch pgx.Batch
	batch.Queue(deleteSQL, []string{name})
	batch.Queue(clearSQL, name)
	batch.Queue(eraseSQL, []string{name})
	return tx.SendBatch(ctx, &batch).Close()
}

// checkIdle refuses a target that has unfinished jobs, or that another target or a schedule names.
func checkIdle(ctx context.Context, tx catalog.Tx, name string) error {
	var busy bool
	var caller, schedule *string
	var batch pgx.Batch
	batch.Queue(hasJobsSQL, name).QueryRow(func(row pgx.Row) error { return row.Scan(&busy) })
	batch.Queue(namedBySQL, name).QueryRow(func(row pgx.Row) error { return row.Scan(&caller, &schedule) })
	err := tx.SendBatch(ctx, &batch).Close()
	switch {
	case busy:
		return problem.Conflict.Errorf("target %s has unfinished jobs; wait for them, or add ?force=true to cancel them",
			problem.Quote(name))
	case caller != nil:
		return problem.Conflict.Errorf("target %s takes the callbacks of target %s; "+
			"change that first, or add ?force=true to have them canceled", problem.Quote(name), nameFor(tx.By, *caller))
	case schedule != nil:
		return problem.Conflict.Errorf("target %s is named by schedule %s; change that first, or add ?force=true to have its ticks fail",
			problem.Quote(name), nameFor(tx.By, *schedule))
	}
	return err
}

// cancelOrphans cancels the jobs of a deleted target that wait or are being finished later, in short transactions.
// The dispatchers cancel what it doesn't reach: jobs that are running or commit later.
func cancelOrphans(ctx context.Context, pool *pgxpool.Pool, name string) error {
	loading, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	// A row outlives its target, and keeps last_orphan even if the name has been taken again.
	rows, err := NewStore(catalog.DB{Pool: pool}).Load(loading, []string{name})
	if err == nil {
		err = db.Durable.QueryRow(loading, pool, cancelParkedSQL, name, rows[0].LastOrphan).Scan(nil)
	}
	// These are a place among the target's entries in the claim index. Each batch moves it on.
	key, priority, due, job := "", int16(math.MinInt16), time.Time{}, int64(0)
	for err == nil {
		batch, cancel := context.WithTimeout(ctx, cancelTimeout)
		err = db.Durable.QueryRow(batch, pool, cancelOrphansSQL, name, rows[0].LastOrphan, key, priority, due, job).
			Scan(&key, &priority, &due, &job, nil)
		cancel()
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}
