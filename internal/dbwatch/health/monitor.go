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
	Sample
	Holders []Holder
	Tables  []Table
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
			// A busy database always has transactions that are about to end.
			lasting := where(f.holders, func(h Holder) bool { return h.Age == nil || *h.Age >= time.Second })
			m.state.Figures = &Figures{f.now, lasting, f.tables}
		case !unmigrated(err): // The finding says all there is to say of that, and it is normal at a first start.
			m.trouble.Report("checking health", err)
		}
		m.checked = time.Now()
	}
	return m.state
}
