package console

import (
	"context"
	_ "embed"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

//go:embed sql/trend.sql
var trendSQL string

// activity reads what dispatchers and the health sampler have stored. It touches no job, so it costs the same however many there are.
type activity struct {
	pool *pgxpool.Pool

	mu     sync.Mutex
	trends map[subject]trend
}

// period is a span that charts can show.
type period struct {
	Name  string
	step  time.Duration
	steps int
}

// The longest is a step short of a day, so that none of it has been deleted yet.
var periods = []period{{"15m", 15 * time.Second, 60}, {"1h", time.Minute, 60}, {"6h", 5 * time.Minute, 72}, {"24h", 15 * time.Minute, 95}}

func periodNamed(name string) period {
	for _, p := range periods {
		if p.Name == name {
			return p
		}
	}
	return periods[0]
}

// step is one point of the charts. Rates are per second, and times in seconds. What is not known is nil.
type step struct {
	At                                                  time.Time
	Succeeded, Failed, Delay, Backlog, HorizonAge, Dead *float64
}

// subject is what a trend is of: the database, or else the queue.
type subject struct {
	period
	database bool
}

type trend struct {
	steps []step
	read  time.Time
}

// trend returns a period's steps, which all open consoles share for a tenth of a step.
func (a *activity) trend(ctx context.Context, of subject) (steps []step, err error) {
	a.mu.Lock()
	kept := a.trends[of]
	a.mu.Unlock()
	if time.Since(kept.read) < of.step/10 {
		return kept.steps, nil
	}
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(trendSQL, of.step, of.steps, of.database).Query(func(rows pgx.Rows) (err error) {
		steps, err = pgx.CollectRows(rows, pgx.RowToStructByName[step])
		return err
	})
	if err := tx.Commit(ctx, a.pool); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.trends[of] = trend{steps, time.Now()}
	return steps, nil
}
