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
	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/has_jobs.sql
	hasJobsSQL string
	//go:embed sql/named_by.sql
	namedBySQL string
	//go:embed sql/cancel_orphans.sql
	cancelOrphansSQL string
)

const cancelTimeout = 30 * time.Second

// A target is deleted in two steps. bury makes it a tombstone that keeps its settings, which a late job would bring back.
// erase.sql then wipes those, and makes orphans of its jobs. A DELETE takes both steps at once, and a document a day apart.

func bury(ctx context.Context, tx pgx.Tx, names ...string) error {
	_, err := tx.Exec(ctx, deleteSQL, names)
	return err
}

// Delete refuses, without force, while the target has unfinished jobs, or another target or a schedule names it.
func (kindStore) Delete(ctx context.Context, tx pgx.Tx, name string, force bool) error {
	if !force {
		if err := checkIdle(ctx, tx, name); err != nil {
			return err
		}
		if err := checkUnnamed(ctx, tx, name); err != nil {
			return err
		}
	}
	if err := bury(ctx, tx, name); err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(clearSQL, name)
	batch.Queue(eraseSQL, []string{name})
	return tx.SendBatch(ctx, &batch).Close()
}

func checkIdle(ctx context.Context, tx pgx.Tx, name string) error {
	var busy bool
	if err := tx.QueryRow(ctx, hasJobsSQL, name).Scan(&busy); err != nil || !busy {
		return err
	}
	return problem.Conflict.Errorf("target %s has unfinished jobs; wait for them, or add ?force=true to cancel them", problem.Quote(name))
}

func checkUnnamed(ctx context.Context, tx pgx.Tx, name string) error {
	var caller, schedule *string
	switch err := tx.QueryRow(ctx, namedBySQL, name).Scan(&caller, &schedule); {
	case err != nil:
		return err
	case caller != nil:
		return problem.Conflict.Errorf("target %s takes the callbacks of target %s; "+
			"change that first, or add ?force=true to have them canceled",
			problem.Quote(name), problem.Quote(*caller))
	case schedule != nil:
		return problem.Conflict.Errorf("target %s is named by schedule %s; change that first, or add ?force=true to have its ticks fail",
			problem.Quote(name), problem.Quote(*schedule))
	}
	return nil
}

// cancelOrphans cancels the waiting jobs of a deleted target, in short transactions.
// The dispatchers cancel what it doesn't reach: jobs that are running or commit later.
func cancelOrphans(ctx context.Context, pool *pgxpool.Pool, name string) error {
	s := NewStore(pool)
	loading, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	// A row outlives its target, and keeps LastOrphan even if the name has been taken again.
	rows, err := s.Load(loading, []string{name})
	if err != nil {
		return err
	}
	after := position{priority: math.MinInt16}
	for {
		err := s.cancelBatch(ctx, rows[0], &after)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// position is a place among one target's entries in the claim index.
type position struct {
	key      string
	priority int16
	due      time.Time
	job      int64
}

func (s *Store) cancelBatch(ctx context.Context, tombstone *Target, after *position) error {
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	tx := db.Begin(db.Mode{})
	tx.Queue(cancelOrphansSQL, tombstone.Name, tombstone.LastOrphan, after.key, after.priority, after.due, after.job).
		QueryRow(func(row pgx.Row) error { return row.Scan(&after.key, &after.priority, &after.due, &after.job, nil) })
	return tx.Commit(ctx, s.pool)
}
