package health

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

// State is a Report, and the figures behind it.
type State struct {
	Report
	// Figures is nil if the database could not be read.
	Figures *Figures
}

// Figures are how the queue and its database stand.
type Figures struct {
	// JobIDs is how many have ever been given out.
	JobIDs int64
	// Counted is set unless the queue was locked. Then Backlog and Unfinished are Exact, or else estimates.
	Counted, Exact      bool
	Backlog, Unfinished int64
	// Paused is the part of Backlog that waits for paused targets.
	Paused                  int64
	HorizonAge, HorizonHeld time.Duration
	Holders                 []Holder
	Tables                  []Table
}

// Holder is what keeps vacuum from removing dead rows.
type Holder struct {
	Description string
	// Query may hold secrets, so it is for admins alone.
	Query string
	// Advice is as a Finding's.
	Advice []string
}

// Table is one of Sluice's, by PostgreSQL's statistics.
type Table struct {
	Name              string
	Live, Dead, Bytes int64
	// Vacuumed is how long ago that was, if it is known.
	Vacuumed *time.Duration
}

func (f *facts) figures() *Figures {
	now := f.now
	figures := &Figures{
		JobIDs: now.JobIDs, Counted: now.Backlog.Valid, Exact: now.Exact.Bool, Backlog: now.Backlog.Int64, Unfinished: now.Unfinished.Int64,
		Paused: now.Paused.Int64, HorizonAge: now.HorizonAge, HorizonHeld: now.HorizonHeld,
	}
	for _, h := range f.holders {
		// A busy database always has transactions that are about to end.
		if h.Age == nil || *h.Age >= time.Second {
			figures.Holders = append(figures.Holders, Holder{h.describe(), h.Query, h.end()})
		}
	}
	for _, t := range f.tables {
		figures.Tables = append(figures.Tables, Table{t.Name, t.Live, now.DeadTuples[t.Name], now.TableBytes[t.Name], t.Vacuumed})
	}
	return figures
}

// Monitor checks for a service. Callers that come close together share one check.
type Monitor struct {
	pool    *pgxpool.Pool
	trouble *db.ErrorLog
	config  Config

	mu      sync.Mutex
	state   State
	checked time.Time
}

// NewMonitor returns a Monitor that tells trouble why a check failed.
func NewMonitor(pool *pgxpool.Pool, trouble *db.ErrorLog, config Config) *Monitor {
	return &Monitor{pool: pool, trouble: trouble, config: config}
}

// State answers within a few seconds, whatever the database does, with a check up to this old. Don't change what it returns.
func (m *Monitor) State(ctx context.Context, age time.Duration) State {
	asked := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if asked.Sub(m.checked) > min(m.config.interval(), age) {
		f := &facts{Config: m.config, serving: true}
		// Others wait for this check, so it outlives its caller.
		report, err := f.check(context.WithoutCancel(ctx), m.pool)
		m.state = State{Report: report}
		switch {
		case err == nil:
			m.state.Figures = f.figures()
		case !unmigrated(err): // The finding says all there is to say of that, and it is normal at a first start.
			m.trouble.Report("checking health", err)
		}
		m.checked = time.Now()
	}
	return m.state
}
