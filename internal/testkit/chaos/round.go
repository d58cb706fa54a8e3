//go:build unix

package chaos

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/localpg"
	"github.com/sluice/sluice/internal/testkit/chaos/check"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const (
	// Faults are spaced so that jobs come at no more than topRate a second, and are shortestGap apart at least.
	topRate     = 3500
	shortestGap = 600 * time.Millisecond
	// calm is how long jobs go on coming after the last fault. A restart finds every job anew,
	// so a job that the dispatchers overlook stays overlooked only in this time.
	calm = time.Second
	// cleanUpTime is kept free at the end of the test's -timeout.
	cleanUpTime = 10 * time.Second
)

// Options size a round. The seed decides its jobs and its faults, but not how they interleave.
type Options struct {
	// Jobs is the least number to be accepted. More are, if the faults take longer than planned.
	Jobs, Faults int
	Seed         uint64
}

// round is a running system, and its logs so far.
type round struct {
	t         testing.TB
	clock     clock
	artifacts string

	postgres *localpg.Server
	crashing sync.Mutex
	nodes    map[string]*node
	receiver *receiver
	// admin goes straight to the database, and application through its link.
	admin, application *pgxpool.Pool
	client             *http.Client

	faults    journal[check.Fault]
	lapses    journal[check.Lapse]
	sightings journal[check.Sighting]

	inflicted, accepted, readBack atomic.Int64
}

// Run plays a round and returns its log. The test's package needs sluicetest.Main.
func Run(t *testing.T, o Options) *check.Log {
	r := newRound(t)
	t.Logf("the round's clock starts at %s", r.clock.zero.Format(time.RFC3339Nano))
	ctx, cancel := context.WithCancel(t.Context())
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	if deadline, ok := t.Deadline(); ok {
		// A test that times out runs no cleanup, and would leave the programs running.
		defer time.AfterFunc(time.Until(deadline)-cleanUpTime, cancel).Stop()
	}
	if err := r.setUp(ctx); err != nil {
		t.Fatal(err)
	}
	for _, watch := range []func(context.Context){r.watchJobs, r.watchJobs, r.watchMachine, r.reportProgress} {
		watchers.Go(func() { watch(ctx) })
	}

	log := &check.Log{Lease: Lease, Grace: grace}
	for _, target := range targets {
		log.Targets = append(log.Targets, target.Target)
	}
	var err error
	if log.Jobs, err = r.play(ctx, o); err != nil {
		if ctx.Err() != nil {
			t.Fatal("the round needs a longer -timeout")
		}
		t.Fatalf("%v\nthe faults so far: %v", err, r.faults.all())
	}
	log.Requests, log.Faults, log.Lapses, log.Sightings = r.receiver.requests.all(), r.faults.all(), r.lapses.all(), r.sightings.all()
	return log
}

func newRound(t testing.TB) *round {
	r := &round{t: t, clock: newClock(), artifacts: t.ArtifactDir(), nodes: map[string]*node{}}
	// fsync is on. With synchronous_commit off, only the commits that Sluice makes durable survive a crash.
	r.postgres = pgtest.Server(t, map[string]string{"synchronous_commit": "off", "max_connections": "200"})
	database := pgtest.DatabaseOn(t, r.postgres)
	r.receiver = newReceiver(t, r.clock)
	for _, name := range slices.Concat(clients, []string{auditor}) {
		r.nodes[name] = r.newNode(name, database)
	}
	r.admin = sluicetest.Connect(t, database)
	r.application = sluicetest.Connect(t, r.nodes[application[0]].databaseURL)
	r.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxOrders}, Timeout: patience}
	t.Cleanup(r.client.CloseIdleConnections)
	return r
}

func (r *round) setUp(ctx context.Context) error {
	var starts errgroup.Group
	for _, name := range services {
		starts.Go(func() error { return r.start(ctx, r.nodes[name]) })
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	if _, err := r.admin.Exec(ctx, ordersTable); err != nil {
		return err
	}
	return r.putTargets(ctx)
}

// play runs the producers beside the faults, waits for the jobs to end, and returns them.
func (r *round) play(ctx context.Context, o Options) (jobs []check.Job, err error) {
	gap := max(shortestGap, time.Duration(o.Jobs)*time.Second/topRate/time.Duration(max(1, o.Faults)))
	steps, length := plan(rand.New(rand.NewPCG(o.Seed, 1)), o.Faults, gap)
	book := &orderBook{rng: rand.New(rand.NewPCG(o.Seed, 2)), rate: min(topRate, float64(o.Jobs)/(length+calm).Seconds())}
	r.t.Logf("seed %d: %d faults in about %.0f s, beside %.0f jobs a second", o.Seed, o.Faults, length.Seconds(), book.rate)

	var orders []*order
	var over atomic.Bool
	group, playing := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer over.Store(true)
		if err := r.conduct(playing, steps); err != nil {
			return err
		}
		return db.Sleep(playing, calm)
	})
	group.Go(func() (err error) {
		orders, err = r.produce(playing, book, func() bool { return over.Load() && r.accepted.Load() >= int64(o.Jobs) })
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	close(r.receiver.hurry)
	r.admin.Reset() // It may hold connections from before a crash.
	if err := r.settle(ctx, orders); err != nil {
		return nil, err
	}
	if err := r.drain(ctx); err != nil {
		return nil, err
	}
	for _, o := range orders {
		jobs = append(jobs, o.jobs...)
	}
	if err := r.readCallbacks(ctx, jobs); err != nil {
		return nil, err
	}
	return jobs, r.readJobs(ctx, jobs)
}
