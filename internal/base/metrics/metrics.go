// Package metrics declares what the services publish at /metrics.
// None of these has a target or a key as a label: there may be a hundred thousand of those. The API adds a bounded few by target.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var transactions = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Name:    "sluice_transaction_duration_seconds",
	Help:    "Time from asking for a connection to the commit's answer, as this process sees it.",
	Buckets: []float64{.00025, .0005, .001, .002, .003, .005, .01, .025, .1, .5, 2.5},
	// A scraper that reads native histograms gets buckets about 2% wide.
	NativeHistogramBucketFactor: 1.03,
}, []string{"kind"})

// The three transactions on a job's path.
var (
	Enqueue = transactions.WithLabelValues("enqueue")
	Claim   = transactions.WithLabelValues("claim")
	Outcome = transactions.WithLabelValues("outcome")
)

var enqueued = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "sluice_jobs_enqueued_total",
	Help: "Jobs that this process accepted over HTTP, by whether they were stored or repeated an idempotency key.",
}, []string{"result"})

// What became of a job that the API accepted.
var (
	Stored    = enqueued.WithLabelValues("stored")
	Duplicate = enqueued.WithLabelValues("duplicate")
)

var attempts = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "sluice_attempts_total",
	Help: "Attempts by this process. A failed one is tried again, a dead one is not, and an interrupted one doesn't count against its job.",
}, []string{"outcome"})

// What followed an attempt.
var (
	Succeeded   = attempts.WithLabelValues("succeeded")
	Failed      = attempts.WithLabelValues("failed")
	Died        = attempts.WithLabelValues("dead")
	Interrupted = attempts.WithLabelValues("interrupted")
	Snoozed     = attempts.WithLabelValues("snoozed")
	Accepted    = attempts.WithLabelValues("accepted")
)

// Expired counts the jobs that this dispatcher has ended so.
var Expired = promauto.NewCounter(prometheus.CounterOpts{Name: "sluice_jobs_expired_total", Help: "Jobs that died because their time had run out."})

// The times of an attempt.
var (
	Delivery = promauto.NewHistogram(prometheus.HistogramOpts{
		Name:    "sluice_delivery_duration_seconds",
		Help:    "Time from the start of an attempt to the end of its answer.",
		Buckets: []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
	})
	QueueDelay = promauto.NewHistogram(prometheus.HistogramOpts{
		Name:    "sluice_queue_delay_seconds",
		Help:    "Time from when a job was due to the start of its attempt.",
		Buckets: []float64{.0025, .005, .01, .025, .05, .1, .25, 1, 5, 15, 60, 300, 1800, 3600, 21600},
	})
)

// A dispatcher's open requests, and the most that it may have.
var (
	SlotsInUse = promauto.NewGauge(prometheus.GaugeOpts{Name: "sluice_slots_in_use", Help: "Requests that this process has open."})
	Slots      = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "sluice_slots",
		Help: "SLUICE_MAX_IN_FLIGHT as far as the limit on open files allows, or 0 in a process that is no dispatcher.",
	})
)
