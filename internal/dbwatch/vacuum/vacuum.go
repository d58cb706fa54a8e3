// Package vacuum cleans Sluice's tables as soon as whatever held vacuum back lets go.
//
// Autovacuum would come within a minute, if it had a worker free. But this is when every
// table of the application needs one too, and those can take hours.
package vacuum

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

//go:embed look.sql
var lookSQL string

const (
	// The pause between two looks is short while the horizon stands still, or a vacuum is owed.
	longPause, shortPause = 12 * time.Second, 2 * time.Second
	// standstill is how long the horizon must stay put to count as stuck. Our lease's renewals keep a free one moving.
	standstill = 10 * time.Second
	// owedFor is how long after a move we try again for a table that another vacuum had locked.
	owedFor = 2 * time.Minute
	// rest is how many times as long as vacuums took we then leave the database alone.
	rest        = 10
	lookTimeout = 3 * time.Second
)

// Run is a dispatcher's part. It returns when ctx ends, or at once if deliveries would have no connection beside it.
func Run(ctx context.Context, pool *pgxpool.Pool, trouble *db.ErrorLog) {
	if pool.Config().MaxConns < 2 {
		return
	}
	w := watcher{pool: pool, standstill: standstill}
	for pause := shortPause; db.Sleep(ctx, pause) == nil; {
		var err error
		if pause, err = w.step(ctx); err != nil {
			trouble.Report("vacuuming", err)
			pause = longPause
		}
	}
}

type watcher struct {
	pool       *pgxpool.Pool
	standstill time.Duration
	// horizon is what the looks from since to at have seen, by the database's clock.
	horizon   string
	since, at time.Time
	// owed is set while tables may still need a vacuum after the horizon moved. It is the last time that it was seen stuck.
	owed pgtype.Timestamptz
}

func (w *watcher) stuck() bool { return w.at.Sub(w.since) > w.standstill }

// step looks at the horizon, vacuums what is due, and returns the pause before the next.
func (w *watcher) step(ctx context.Context) (time.Duration, error) {
	var horizon string
	var now time.Time
	var tables []string
	bounded, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	err := db.Reading.QueryRow(bounded, w.pool, lookSQL, w.owed).Scan(&horizon, &now, &tables)
	if err != nil {
		return 0, err
	}
	if len(tables) == 0 || now.Sub(w.owed.Time) > owedFor {
		w.owed, tables = pgtype.Timestamptz{}, nil
	}
	released := w.stuck() && horizon != w.horizon
	if released {
		w.owed = pgtype.Timestamptz{Time: w.at, Valid: true}
	}
	w.at = now
	if horizon != w.horizon {
		w.horizon, w.since = horizon, now
	}

	began := time.Now()
	for _, table := range tables {
		// The governor knows this statement by its text.
		if _, err := w.pool.Exec(ctx, "vacuum (skip_locked) "+table, pgx.QueryExecModeSimpleProtocol); err != nil {
			return 0, err
		}
	}
	switch {
	case released && len(tables) == 0:
		return 0, nil
	case w.stuck() || w.owed.Valid:
		return max(shortPause, rest*time.Since(began)), nil
	}
	return longPause, nil
}
