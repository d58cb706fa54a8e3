package target

import (
	"context"
	_ "embed"
	"errors"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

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

// Delete turns a target into a tombstone, and returns that. Without force it
// refuses while the target has unfinished jobs, or another target or a schedule names it. With it, call CancelOrphans next.
func (s *Store) Delete(ctx context.Context, name string, force bool) (*Target, error) {
	return s.change(ctx, name, func(tx pgx.Tx, t *Target) error {
		if !force {
			var busy bool
			if err := tx.QueryRow(ctx, hasJobsSQL, name).Scan(&busy); err != nil {
				return err
			}
			if busy {
				return problem.Conflict.Errorf("target %s has unfinished jobs; wait for them, or add ?force=true to cancel them", problem.Quote(name))
			}
			if err := checkUnnamed(ctx, tx, name); err != nil {
				return err
			}
		}
		*t = Target{Name: name, Settings: defaults(), Deleted: true}
		return tx.QueryRow(ctx, "select nextval('sluice.job_ids')").Scan(&t.LastOrphan)
	})
}

func checkUnnamed(ctx context.Context, tx pgx.Tx, name string) error {
	var caller, schedule *string
	switch err := tx.QueryRow(ctx, namedBySQL, name).Scan(&caller, &schedule); {
	case err != nil:
		return err
	case caller != nil:
		return problem.Conflict.Errorf("target %s takes the callbacks of target %s; change that first, or add ?force=true to have them canceled",
			problem.Quote(name), problem.Quote(*caller))
	case schedule != nil:
		return problem.Conflict.Errorf("target %s is named by schedule %s; change that first, or add ?force=true to have its ticks fail",
			problem.Quote(name), problem.Quote(*schedule))
	}
	return nil
}

// CancelOrphans cancels the waiting jobs of a deleted target, in short transactions.
// The dispatchers cancel what it doesn't reach: jobs that are running or commit later.
func (s *Store) CancelOrphans(ctx context.Context, tombstone *Target) error {
	after := position{priority: math.MinInt16}
	for {
		err := s.cancelBatch(ctx, tombstone, &after)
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
