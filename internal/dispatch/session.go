package dispatch

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/membudget"
)

// session is a dispatcher's life under one lease.
type session struct {
	*Dispatcher
	lease     *lease.Lease
	feed      *lease.Feed
	recorder  *lease.Recorder
	responses *membudget.Budget
	// working counts the goroutines that load payloads or make requests.
	working     sync.WaitGroup
	idleWorkers chan task
	// Loads of light and of heavy bodies take turns apart, so that neither waits for the other.
	lightLoads, heavyLoads chan struct{}
	wake                   chan struct{}
	// pulsing is held while a pulse is being stored.
	pulsing   sync.Mutex
	fleetSize atomic.Int64

	// These are the loop's alone.
	outlets map[string]*outlet
	// These are what must be read before the next claim.
	staleTargets, staleLedgers, staleMarks map[string]*outlet
	// starved outlets have due jobs and no slot. They get the first that come free.
	starved            []*outlet
	lastPoll, lastNews time.Time
	lastPulse          time.Time
	polls              int
	// wasBusy is set if the last pulse had attempts or open requests.
	wasBusy bool

	// mu guards these, and the outlets' fields that say so. It is never held during I/O.
	mu       sync.Mutex
	pool     *limits.Pool
	ready    []*outlet
	pollSoon bool
	stopping bool
	pulse    lease.Pulse
}

func newSession(d *Dispatcher, l *lease.Lease) *session {
	s := &session{
		Dispatcher:   d,
		lease:        l,
		lastPulse:    time.Now(),
		responses:    membudget.New(responseBytes),
		idleWorkers:  make(chan task),
		lightLoads:   make(chan struct{}, 2),
		heavyLoads:   make(chan struct{}, 1),
		wake:         make(chan struct{}, 1),
		outlets:      map[string]*outlet{},
		staleTargets: map[string]*outlet{},
		staleLedgers: map[string]*outlet{},
		staleMarks:   map[string]*outlet{},
		pool:         limits.NewPool(d.capacity),
	}
	s.feed = lease.NewFeed(l, s.arrive)
	s.recorder = lease.NewRecorder(l, lease.Hooks{
		Linger:   s.linger,
		Requeued: s.requestPoll,
		Failed:   func(err error) { d.Trouble.Report("recording outcomes", err) },
	})
	return s
}

// run returns when the lease is lost or the shutdown is over.
func (s *session) run(until stages) {
	s.Log.Info("took a lease", "dispatcher", s.lease.ID)
	requests, cut := context.WithCancelCause(until.requests)
	defer cut(nil)
	renewals, stopRenewals := context.WithCancel(until.writes)
	defer stopRenewals()
	defer context.AfterFunc(until.claiming, s.stop)()

	var background sync.WaitGroup
	background.Go(func() {
		if err := s.lease.Keep(renewals); errors.Is(err, lease.ErrLost) {
			cut(err)
			s.Log.Error("cutting open requests", "dispatcher", s.lease.ID, "error", err)
		}
	})
	background.Go(func() { s.recoverOthers(requests) })
	background.Go(func() { s.prune(requests) })
	background.Go(func() { s.listen(requests) })
	recorded := make(chan error, 1)
	go func() { recorded <- s.recorder.Run(until.writes) }()

	s.loop(requests)

	cut(nil)
	s.stop()
	s.working.Wait()
	for _, o := range s.outlets {
		o.timer.Stop()
	}
	s.releaseWaiting()
	s.recorder.Close()
	if err := <-recorded; err != nil {
		s.Log.Error("some outcomes could not be written; their jobs will be sent again when the lease ends", "error", err)
	}
	stopRenewals()
	background.Wait()

	ctx, cancel := context.WithTimeout(until.writes, dbTimeout)
	defer cancel()
	s.writeLastHolds(ctx)
	if err := s.lease.Resign(ctx); err != nil {
		s.Trouble.Report("giving up the lease", err)
	}
}

// stop ends claiming, and the starting of most requests.
func (s *session) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	s.signal()
}

// releaseWaiting gives back every job that has not started.
func (s *session) releaseWaiting() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.outlets {
		s.release(o, o.line.Remove(time.Now(), every))
	}
}

// requestPoll makes the loop poll at once, for something that we know to have been committed.
func (s *session) requestPoll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pollSoon = true
	s.signal()
}

func (s *session) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// recoverOthers hands on the jobs of each dispatcher whose lease expires, as it does.
func (s *session) recoverOthers(ctx context.Context) {
	// No lease is shorter than this, so one that we have not seen yet can't expire sooner.
	const longestPause = 2 * time.Second
	db.Repeat(ctx, s.Trouble, "recovering lapsed leases", func(ctx context.Context) (time.Duration, error) {
		fleet, err := lease.Recover(ctx, s.Pool)
		s.fleetSize.Store(int64(fleet.Live))
		for _, r := range fleet.Recovered {
			s.Log.Info("handed on the jobs of a lapsed lease", "dispatcher", r.Dispatcher, "jobs", r.Jobs)
			s.requestPoll()
		}
		return min(fleet.NextExpiry, longestPause), err
	})
}

func (s *session) prune(ctx context.Context) {
	var pruner lease.Pruner
	db.Repeat(ctx, s.Trouble, "pruning arrivals", func(ctx context.Context) (time.Duration, error) {
		return s.Lease, pruner.Prune(ctx, s.Pool)
	})
}

// listen makes the loop poll when an API says that jobs have come.
func (s *session) listen(ctx context.Context) {
	// The loop reports an outage, and does without wake-ups meanwhile.
	for !errors.Is(db.Listen(ctx, s.Pool, s.requestPoll), db.ErrPooler) {
		if db.Sleep(ctx, time.Second) != nil {
			return
		}
	}
	s.Log.Info("the database is behind a pooler, so new jobs are found by polling alone")
}
