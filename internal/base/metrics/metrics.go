// Package metrics declares what the services publish at /metrics.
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
