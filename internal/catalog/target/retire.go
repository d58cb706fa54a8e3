package target

import (
	"context"
	_ "embed"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/db"
)

// No look at the queue can show that a target has had its last job. A transaction may be enqueuing one, and
// locks nothing that we could wait for. Another target's job may name it for a callback. So a retired
// target's tombstone makes no orphans, and keeps the settings: see Store.Resolve, which revives it.

var (
	//go:embed sql/survey.sql
	surveySQL string
	//go:embed sql/delete.sql
	deleteSQL string
)

const (
	sweepEvery = 15 * time.Second
	// A sweep that has passed many dead entries rests this many times as long as it took.
	sweepRest = 100
)

// RunRetirements deletes the retiring targets whose jobs are done, and later erases their secrets, until ctx ends.
func RunRetirements(ctx context.Context, pool *pgxpool.Pool, log *slog.Logger, trouble *db.ErrorLog) {
	var erasing sync.WaitGroup
	defer erasing.Wait()
	erasing.Go(func() { keepErasing(ctx, pool, trouble) })

	s := Sweeper{Pool: pool, By: access.Admin("a dispatcher", log)}
	db.Repeat(ctx, trouble, "deleting retired targets", func(ctx context.Context) (time.Duration, error) {
		began := time.Now()
		err := s.Sweep(ctx)
		return max(sweepEvery, sweepRest*time.Since(began)), err
	})
}

// Sweeper is one dispatcher's search for retiring targets that are done.
type Sweeper struct {
	Pool *pgxpool.Pool
	By   access.Caller
	// witnesses has an unfinished job of each retiring target that had one. While that job lasts, the queue needn't be searched.
	witnesses map[string]int64
}

// Sweep deletes those that it finds.
func (s *Sweeper) Sweep(ctx context.Context) error {
	tx := db.Begin(db.Reading)
	found := queueSurvey(&tx.Batch, s.witnesses)
	if err := tx.Commit(ctx, s.Pool); err != nil {
		return err
	}
	s.witnesses = found.witnesses
	if len(found.done) == 0 {
		return nil
	}
	err := access.Change{By: s.By, Needs: access.Manage, Lock: access.Alone}.Commit(ctx, s.Pool, func(tx *access.Tx) error {
		deleted, err := deleteDone(ctx, tx, found.done)
		for _, name := range deleted {
			tx.Record(access.Entry{Action: string(catalog.Delete), Kind: noun, Name: name})
		}
		return err
	})
	if db.LockTimedOut(err) {
		return nil // A document is being applied. The next sweep will do.
	}
	return err
}

// survey is how the retiring targets stand.
type survey struct {
	witnesses map[string]int64
	// done are those that have no unfinished job, and that nothing will send one to.
	done []string
}

func queueSurvey(batch *pgx.Batch, witnesses map[string]int64) *survey {
	names := slices.Collect(maps.Keys(witnesses))
	jobs := make([]int64, len(names))
	for i, name := range names {
		jobs[i] = witnesses[name]
	}
	found := &survey{witnesses: map[string]int64{}}
	batch.Queue(usesSQL+surveySQL, names, jobs).Query(db.Each(func(rows pgx.Rows) error {
		var name string
		var job *int64
		if err := rows.Scan(&name, &job); err != nil {
			return err
		}
		if job == nil {
			found.done = append(found.done, name)
		} else {
			found.witnesses[name] = *job
		}
		return nil
	}))
	return found
}

// deleteDone deletes those of the named targets that retire and are done, and returns their names, sorted.
// The transaction must keep all other changes out.
func deleteDone(ctx context.Context, tx pgx.Tx, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var batch pgx.Batch
	found := queueSurvey(&batch, nil)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	slices.Sort(found.done)
	done := slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return !has(found.done, name) })
	_, err := tx.Exec(ctx, deleteSQL, done)
	return done, err
}
