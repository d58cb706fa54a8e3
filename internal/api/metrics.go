package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/dispatch/activity"
)

const (
	// mostSeries is how many targets a scrape has series for, and mostDeadInSeries where their counts of dead jobs stop.
	mostSeries, mostDeadInSeries = 200, 10_000
	seriesTimeout                = 3 * time.Second
)

// getMetrics gives a stored token only the series of its own targets. A dispatcher's /metrics takes no token, so it names no target.
func (s *Server) getMetrics(c echo.Context) error {
	caller, byTarget := callerOf(c), prometheus.NewRegistry()
	sources := prometheus.Gatherers{byTarget}
	if caller.Can(access.Monitor) {
		sources = append(sources, prometheus.DefaultGatherer)
	}
	// While the database is away these are absent, and the process's own still come.
	if s.Ready() {
		series, err := s.readSeries(c.Request().Context(), caller.Scope())
		if err == nil {
			byTarget.MustRegister(series)
		} else {
			s.Trouble.Report("reading the targets' figures", err)
		}
	}
	promhttp.HandlerFor(sources, promhttp.HandlerOpts{}).ServeHTTP(c.Response(), c.Request())
	return nil
}

// targetSeries is the figures of the targets that most need watching.
type targetSeries struct {
	targets []*target.Target
	stats   map[string]activity.Stats
	omitted int
}

func (s *Server) readSeries(ctx context.Context, scope access.Scope) (series targetSeries, err error) {
	ctx, cancel := context.WithTimeout(ctx, seriesTimeout)
	defer cancel()
	board, err := s.activity.Board(ctx)
	if err != nil {
		return series, err
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(board.Targets)), func(name string) bool { return !scope.Has(name) })
	// By whole minutes of waiting, so that a healthy target's brief waits don't move it in and out of the series.
	slices.SortFunc(names, func(a, b string) int {
		x, y := board.Targets[a], board.Targets[b]
		return cmp.Or(cmp.Compare(y.Oldest()/time.Minute, x.Oldest()/time.Minute), cmp.Compare(y.LastHour.Failed, x.LastHour.Failed),
			cmp.Compare(y.LastHour.Succeeded, x.LastHour.Succeeded), cmp.Compare(a, b))
	})
	series.omitted = max(0, len(names)-mostSeries)
	names = names[:len(names)-series.omitted]
	if series.targets, err = s.targets.Named(ctx, names); err != nil {
		return series, err
	}
	series.stats, err = s.activity.Stats(ctx, mostDeadInSeries, names...)
	return series, err
}

func byTarget(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"target"}, labels...), nil)
}

var (
	targetJobs     = byTarget("sluice_target_jobs", "A target's jobs. A count stops at 100,000, and that of dead jobs at 10,000.", "state")
	targetOldest   = byTarget("sluice_target_oldest_ready_seconds", "How long a target's longest-waiting ready job has been due.")
	targetAttempts = byTarget("sluice_target_attempts_last_hour", "Attempts at a target by all dispatchers, in the last hour.", "outcome")
	targetDuration = byTarget("sluice_target_p99_seconds", "The 99th percentile of the last hour's attempts at a target.")
	targetState    = byTarget("sluice_target_state", "1, with the target's state as a label.", "state")
	targetsOmitted = prometheus.NewDesc("sluice_targets_omitted", "Targets that have figures but no series, because 200 others have.", nil, nil)
)

func (targetSeries) Describe(chan<- *prometheus.Desc) {}

func (series targetSeries) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(targetsOmitted, float64(series.omitted))
	for _, t := range series.targets {
		s := series.stats[t.Name]
		for state, n := range map[string]int{"ready": s.Ready, "scheduled": s.Scheduled, "running": s.Running, "dead": s.Dead} {
			gauge(targetJobs, float64(n), t.Name, state)
		}
		gauge(targetOldest, s.OldestReadySeconds, t.Name)
		gauge(targetAttempts, float64(s.LastHour.Succeeded), t.Name, "succeeded")
		gauge(targetAttempts, float64(s.LastHour.Failed), t.Name, "failed")
		gauge(targetState, 1, t.Name, t.Status.State)
		if p99 := s.LastHour.P99MS; p99 != nil {
			gauge(targetDuration, *p99/1000, t.Name)
		}
	}
}
