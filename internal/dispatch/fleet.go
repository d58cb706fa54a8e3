package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

// A poll or a write of outcomes costs the database much the same whatever it carries. So the
// pauses between them grow with the fleet, and the fleet as a whole makes about as many as one dispatcher.
const (
	shortestPoll, longestPoll     = 2 * time.Millisecond, 87 * time.Millisecond
	shortestLinger, longestLinger = 5 * time.Millisecond, 100 * time.Millisecond
)

// pollRequests makes the claimer poll at once, for something that is known to have been committed.
type pollRequests chan struct{}

func (p pollRequests) request() {
	select {
	case p <- struct{}{}:
	default:
	}
}

// fleet does the chores that every dispatcher does for all, and knows how many dispatchers there are.
type fleet struct {
	pool    *pgxpool.Pool
	period  time.Duration
	polls   pollRequests
	log     *slog.Logger
	trouble *db.ErrorLog

	size atomic.Int64
}

func (f *fleet) run(ctx context.Context) {
	var chores sync.WaitGroup
	chores.Go(func() { f.recoverOthers(ctx) })
	chores.Go(func() { f.prune(ctx) })
	chores.Go(func() { f.listen(ctx) })
	chores.Go(func() { lease.FoldTallies(ctx, f.pool, f.trouble) })
	chores.Wait()
}

func (f *fleet) times(alone time.Duration) time.Duration {
	return alone * time.Duration(max(1, f.size.Load()))
}

// pollPause is short while jobs arrive, and grows with the time for which none have.
func (f *fleet) pollPause(quiet time.Duration) time.Duration {
	return min(max(quiet/2, f.times(shortestPoll)), longestPoll)
}

// linger is how long outcomes gather before they are written.
func (f *fleet) linger() time.Duration { return min(f.times(shortestLinger), longestLinger) }

// recoverOthers hands on the jobs of each dispatcher whose lease expires, as it does.
func (f *fleet) recoverOthers(ctx context.Context) {
	// No lease is shorter than this, so one that we have not seen yet can't expire sooner.
	const longestPause = 2 * time.Second
	var recoverer lease.Recoverer
	db.Repeat(ctx, f.trouble, "recovering lapsed leases", func(ctx context.Context) (time.Duration, error) {
		found, err := recoverer.Recover(ctx, f.pool)
		f.size.Store(int64(found.Live))
		for _, r := range found.Recovered {
			f.log.Info("handed on the jobs of a lapsed lease", "dispatcher", r.Dispatcher, "jobs", r.Jobs)
			f.polls.request()
		}
		return min(found.NextExpiry, longestPause), err
	})
}

func (f *fleet) prune(ctx context.Context) {
	var pruner lease.Pruner
	db.Repeat(ctx, f.trouble, "pruning arrivals", func(ctx context.Context) (time.Duration, error) {
		return f.period, pruner.Prune(ctx, f.pool)
	})
}

// listen asks for a poll when an API says that jobs have come.
func (f *fleet) listen(ctx context.Context) {
	// The claimer reports an outage, and does without wake-ups meanwhile.
	for !errors.Is(db.Listen(ctx, f.pool, f.polls.request), db.ErrPooler) {
		if db.Sleep(ctx, time.Second) != nil {
			return
		}
	}
	f.log.Info("the database is behind a pooler, so new jobs are found by polling alone")
}
