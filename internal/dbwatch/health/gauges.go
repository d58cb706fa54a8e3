package health

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// scrapePatience is how long a scrape waits for a sample.
const scrapePatience = 2 * time.Second

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, labels, nil)
}

var (
	backlogJobs = describe("backlog_jobs",
		"Jobs that are due and not claimed, those of paused targets too. An estimate if the queue is large.")
	unfinishedJobs   = describe("unfinished_jobs", "Jobs that are scheduled, waiting or running. An estimate if the queue is large.")
	oldestDueAge     = describe("oldest_due_age_seconds", "How long the longest-waiting job of a target that is not paused has been due.")
	deadTuples       = describe("dead_tuples", "Dead rows that vacuum has yet to remove, by PostgreSQL's statistics.", "table")
	tableSize        = describe("table_size_bytes", "A table's size, with its indexes and TOAST.", "table")
	horizonAge       = describe("horizon_age_seconds", "Vacuum can't remove rows that died within this time.")
	horizonHeld      = describe("horizon_held_seconds", "Time since the vacuum horizon last caught up.")
	dispatchers      = describe("dispatchers", "Dispatchers with a live lease.")
	targetsDown      = describe("targets_down", "Targets whose breaker is open.")
	transactionIDAge = describe("transaction_id_age", "The age of the server's oldest unfrozen transaction id.")
	jobIDs           = describe("job_ids_total", "Job ids given out by any means, to duplicates and rolled-back jobs too.")
)

// gauges publishes a sample. Where a process has several services, the last to report speaks for all.
type gauges struct {
	mu     sync.Mutex
	from   *sampler
	sample sample
	stale  time.Time
}

var published = new(gauges)

func init() { prometheus.MustRegister(published) }

func (g *gauges) set(from *sampler, s sample, freshFor time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.from, g.sample, g.stale = from, s, time.Now().Add(freshFor)
}

// offer names a sampler for scrapes to use until one has reported.
func (g *gauges) offer(from *sampler) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.from == nil {
		g.from = from
	}
}

func (g *gauges) current() (from *sampler, s sample, fresh bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.from, g.sample, time.Now().Before(g.stale)
}

func (g *gauges) drop(from *sampler) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.from == from {
		g.from, g.stale = nil, time.Time{}
	}
}

func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		backlogJobs, unfinishedJobs, oldestDueAge, deadTuples, tableSize, horizonAge, horizonHeld,
		dispatchers, targetsDown, transactionIDAge, jobIDs,
	} {
		out <- d
	}
}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	from, s, fresh := g.current()
	if !fresh && from != nil {
		// Some platforms give a process no CPU between requests, so its sampler stands still.
		ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
		defer cancel()
		_, _ = from.step(ctx) // Run reports what goes wrong, and the gauges are absent meanwhile.
		_, s, fresh = g.current()
	}
	if !fresh {
		return
	}
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	if s.Backlog.Valid {
		gauge(backlogJobs, float64(s.Backlog.Int64))
		gauge(unfinishedJobs, float64(s.Unfinished.Int64))
	}
	if s.OldestDueAge != nil {
		gauge(oldestDueAge, s.OldestDueAge.Seconds())
	}
	for name, n := range s.DeadTuples {
		gauge(deadTuples, float64(n), name)
	}
	for name, n := range s.TableBytes {
		gauge(tableSize, float64(n), name)
	}
	gauge(horizonAge, s.HorizonAge.Seconds())
	gauge(horizonHeld, s.HorizonHeld.Seconds())
	gauge(dispatchers, float64(s.Dispatchers))
	gauge(targetsDown, float64(s.TargetsDown))
	gauge(transactionIDAge, float64(s.TransactionIDAge))
	out <- prometheus.MustNewConstMetric(jobIDs, prometheus.CounterValue, float64(s.JobIDs))
}
