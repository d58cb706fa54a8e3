// Package activity reads what the dispatchers have been doing, from the stats that they report and from the health samples.
// So a figure costs the same however many jobs there are, but for a target's count of dead ones.
package activity

import (
	"context"
	_ "embed"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/db"
)

//go:embed sql/trend.sql
var trendSQL string

// Reader keeps what it has read for a moment, so that its callers share them.
type Reader struct {
	pool          *pgxpool.Pool
	queues, board shared

	mu     sync.Mutex
	trends map[Subject]trend
}

// NewReader returns a Reader of the pool's database.
func NewReader(pool *pgxpool.Pool) *Reader {
	return &Reader{
		pool: pool, trends: map[Subject]trend{},
		queues: shared{turn: semaphore.NewWeighted(1)}, board: shared{turn: semaphore.NewWeighted(1)},
	}
}

// Period is a span that a trend can cover.
type Period struct {
	Name  string
	step  time.Duration
	steps int
}

// Periods are all that there are. The longest is a step short of a day, so that none of it has been deleted yet.
var Periods = []Period{
	{"15m", 15 * time.Second, 60}, {"1h", time.Minute, 60}, {"6h", 5 * time.Minute, 72}, {"24h", 15 * time.Minute, 95},
}

// PeriodNamed returns the shortest period for a name that it does not know.
func PeriodNamed(name string) Period {
	return Periods[max(0, slices.IndexFunc(Periods, func(p Period) bool { return p.Name == name }))]
}

// Step is one point of a trend. Rates are per second, and times in seconds. What is not known is nil.
type Step struct {
	At                                                  time.Time
	Succeeded, Failed, Delay, Backlog, HorizonAge, Dead *float64
}

// Subject is what a trend is of: the database, or else the queue.
type Subject struct {
	Period
	Database bool
}

type trend struct {
	steps []Step
	read  time.Time
}

// Trend returns a period's steps, which all callers share for a tenth of a step.
func (r *Reader) Trend(ctx context.Context, of Subject) (steps []Step, err error) {
	r.mu.Lock()
	kept := r.trends[of]
	r.mu.Unlock()
	if time.Since(kept.read) < of.step/10 {
		return kept.steps, nil
	}
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(trendSQL, of.step, of.steps, of.Database).Query(func(rows pgx.Rows) (err error) {
		steps, err = pgx.CollectRows(rows, pgx.RowToStructByName[Step])
		return err
	})
	if err := tx.Commit(ctx, r.pool); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trends[of] = trend{steps, time.Now()}
	return steps, nil
}
