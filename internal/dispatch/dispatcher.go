// Package dispatch runs a dispatcher: it joins the queue (lease), the limits and the HTTP attempt (push).
//
// A [Dispatcher] lives through one session for each lease that it takes. In a session, one
// goroutine, the loop, polls, settles shares and claims. It keeps an outlet for each target
// that has work, and visits only those that something has happened to. Workers make the
// requests, and hand their outcomes to the lease's recorder.
package dispatch

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/cloudauth"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/push"
	"github.com/sluice/sluice/internal/target"
)

const (
	// errorPause follows a failed exchange with the database.
	errorPause = 200 * time.Millisecond
	// dbTimeout is where the timeout of such an exchange starts.
	dbTimeout = 3 * time.Second
	// lastWrites is how long outcomes may still be written after the grace.
	lastWrites = 1500 * time.Millisecond
)

// Config is what a Dispatcher needs.
type Config struct {
	// Renewals is for the lease alone.
	Pool, Renewals *pgxpool.Pool
	Lease          time.Duration
	ShutdownGrace  time.Duration
	MaxInFlight    int
	MaxBodyBytes   int
	AllowNetworks  []netip.Prefix
	Version        string
	Log            *slog.Logger
	Trouble        *db.ErrorLog
}

// Dispatcher claims jobs and pushes them.
type Dispatcher struct {
	Config
	capacity limits.Capacity
	targets  *target.Store
	client   *push.Client
	identity *cloudauth.Identity
}

// New returns a Dispatcher. The schema must be in place before it is run.
func New(config Config) *Dispatcher {
	files := fileLimit()
	capacity, idle := limits.Capacity{Slots: config.MaxInFlight, Bytes: config.MaxBodyBytes}.WithinFiles(files)
	if capacity.Slots < config.MaxInFlight {
		config.Log.Warn("the limit on open files allows fewer requests at once than SLUICE_MAX_IN_FLIGHT; raise it with ulimit -n",
			"open_files", files, "max_in_flight", capacity.Slots)
	}
	return &Dispatcher{
		Config:   config,
		capacity: capacity,
		targets:  target.NewStore(config.Pool),
		client:   push.NewClient(push.Options{Allow: config.AllowNetworks, UserAgent: "Sluice/" + config.Version, MaxIdle: idle}),
		identity: cloudauth.New(),
	}
}

// stages are the contexts of a shutdown, which end in this order.
type stages struct {
	// When claiming ends, open requests may finish. When requests ends, they are
	// cut and their jobs handed on. When writes ends, what is left waits for the lease to lapse.
	claiming, requests, writes context.Context
}

// Run delivers jobs, through any outage of the database, until ctx ends. Then it stops
// claiming, lets open requests finish within the grace, and hands the rest on.
func (d *Dispatcher) Run(ctx context.Context) {
	defer d.client.Close()
	defer d.identity.Close()
	metrics.Slots.Set(float64(d.capacity.Slots))
	requests, stopRequests := outlast(ctx, d.ShutdownGrace)
	defer stopRequests()
	writes, stopWrites := outlast(requests, lastWrites)
	defer stopWrites()

	host, _ := os.Hostname() // A dispatcher does without a name.
	patience := db.Patience{Least: dbTimeout}
	for ctx.Err() == nil {
		var l *lease.Lease
		err := patience.Try(requests, func(ctx context.Context) (err error) {
			l, err = lease.Acquire(ctx, lease.Config{Pool: d.Pool, Renewals: d.Renewals, Period: d.Lease, Host: host, Version: d.Version})
			return err
		})
		if err != nil {
			d.Trouble.Report("taking a lease", err)
			_ = db.Sleep(ctx, errorPause) // The loop's condition sees an ended ctx.
			continue
		}
		newSession(d, l).run(stages{ctx, requests, writes})
	}
}

// outlast returns a context that ends this long after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = db.Sleep(later, by) // An early end has the same result.
		cancel()
	})
	return later, func() {
		stop()
		cancel()
	}
}
