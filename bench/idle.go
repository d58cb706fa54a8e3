package main

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/db"
)

func idleScenario(ctx context.Context, b *bench) error {
	r, err := b.alternate(ctx, 1, trial{"Sluice", "", measureIdle})
	if err != nil {
		return err
	}
	b.atMost("Dispatcher's CPU, of one core", "%.2f%%", r.median("Sluice", "dispatcher"), 1)
	b.note("Database's CPU, of one core", "%.2f%%", r.median("Sluice", "database"))
	b.atMost("Statements, BEGIN and COMMIT among them", "%.1f/s", r.median("Sluice", "statements"), 30)
	return nil
}

// measureIdle gives each target one job, so that the dispatcher knows them all, and then watches it.
func measureIdle(ctx context.Context, r *rig) (figures, error) {
	targets := r.count(10_000)
	e := &sluice{targets: targets}
	if err := r.start(ctx, targets, 0, map[string]string{"shared_preload_libraries": "pg_stat_statements"}); err != nil {
		return nil, err
	}
	if _, err := r.db.Exec(ctx, "create extension pg_stat_statements"); err != nil {
		return nil, err
	}
	if err := e.open(ctx, r); err != nil {
		return nil, err
	}
	if err := fill(ctx, e, 0, targets, fillBatch, 1); err != nil {
		return nil, err
	}
	dispatchers, err := e.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.target.await(ctx, r.bench, targets); err != nil {
		return nil, err
	}

	read := func(after time.Duration) (figures, error) {
		err := db.Sleep(ctx, r.duration(after))
		ours, ourErr := cpuTime(dispatchers[0].pid)
		theirs, theirErr := cpuTime(r.postgres)
		statements, queryErr := r.number(ctx, "select sum(calls)::float8 from pg_stat_statements")
		return figures{"dispatcher": 100 * ours.Seconds(), "database": 100 * theirs.Seconds(), "statements": statements, "seconds": clock().Seconds()},
			errors.Join(err, ourErr, theirErr, queryErr)
	}
	before, err := read(3 * time.Second)
	if err != nil {
		return nil, err
	}
	after, err := read(30 * time.Second)
	f := figures{}
	for _, name := range []string{"dispatcher", "database", "statements"} {
		f[name] = (after[name] - before[name]) / (after["seconds"] - before["seconds"])
	}
	return f, err
}
