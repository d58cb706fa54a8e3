// Package lease is a dispatcher's side of the queue: its lease, the jobs that it
// claims under that lease, and their outcomes.
//
// A claim never searches the queue from its head, where dead rows pile up while any
// snapshot is old. The dispatcher keeps a [Backlog] of the index ranges that may hold
// unowned rows. Claims shrink those ranges, and a [Poller] adds the ones that commits have
// filled since. Together they keep this invariant:
//
//	Every unowned row lies in a range of its lane, in an arrival still to be read, or in a lane still to be searched for.
//
// Every transaction under a lease takes a shared advisory lock on the lease's id. Whoever
// takes jobs away from a lease does so under the exclusive lock, and so races with none.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

// ErrLost means that a lease has ended. Its dispatcher must stop its requests and take a new one.
var ErrLost = errors.New("the dispatcher's lease was lost")

const (
	renewalsPerPeriod = 5
	renewalRetry      = 200 * time.Millisecond
)

// Config describes the lease to take.
type Config struct {
	// Pool serves claims and outcomes. Renewals has a connection that they can't starve.
	Pool, Renewals *pgxpool.Pool
	Period         time.Duration
	// Host is the machine's name and Version the program's, by which an operator knows the dispatcher.
	Host, Version string
	// KeyIDs are those of its encryption keys, in order.
	KeyIDs []string
}

// Lease is one identity of a dispatcher. Claim and the Poller belong to one goroutine;
// the other methods may be called from any.
type Lease struct {
	ID int64
	Config

	// deadline is when, by our monotonic clock, we stop trusting the lease.
	deadline atomic.Pointer[time.Time]
	read     atomic.Pointer[bookmark]
	// idKey is the installation's, once a payload has been read.
	idKey atomic.Pointer[[]byte]

	// lastClaim numbers the claims. If doubt is not 0, the claims from that one on
	// may own rows that we don't know of.
	lastClaim, doubt int64

	// These are the low-water marks of WriteStats and TakeCensus.
	prunedStats, prunedUse, prunedCensuses time.Time
	tallies                                tallies

	mu sync.Mutex
	// claimed has the target of each job that was claimed and whose outcome has not landed.
	claimed map[Ref]string
}

// Acquire registers a new identity. Call Keep to renew it.
func Acquire(ctx context.Context, config Config) (*Lease, error) {
	// Random, because a sequence can repeat itself after a failover.
	l := &Lease{ID: 1<<52 + rand.Int64N(1<<52), Config: config, claimed: map[Ref]string{}}
	l.tallies.unsaved = map[*Tally]struct{}{}
	l.read.Store(&bookmark{})
	asked := time.Now()
	tx := db.Begin(db.Mode{})
	tx.Queue(`insert into sluice.dispatchers (id, expires_at, version, knows, key_ids)
		values ($1, clock_timestamp() + $2::interval, $3, $4, coalesce($5::text[], '{}'))`,
		l.ID, l.Period, l.Version, db.KnownMigrations(), l.KeyIDs)
	if err := tx.Commit(ctx, l.Renewals); err != nil {
		return nil, err
	}
	l.extend(asked)
	return l, nil
}

// extend counts from before the database was asked, and leaves a tenth of the
// period for requests to be closed before anyone else may send their jobs.
func (l *Lease) extend(asked time.Time) {
	deadline := asked.Add(l.Period - l.Period/10)
	l.deadline.Store(&deadline)
}

// Valid reports whether a request may still be started under the lease.
func (l *Lease) Valid() bool { return time.Now().Before(*l.deadline.Load()) }

// Keep renews the lease until ctx ends, or until it is lost: then it returns ErrLost.
func (l *Lease) Keep(ctx context.Context) error {
	interval := l.Period / renewalsPerPeriod
	var failure error
	for pause := interval; ; {
		if err := db.Sleep(ctx, min(pause, time.Until(*l.deadline.Load()))); err != nil {
			return err
		}
		if !l.Valid() {
			return fmt.Errorf("%w: %w", ErrLost, cmp.Or(failure, errors.New("the process stood still")))
		}
		failure = l.renew(ctx)
		switch {
		case errors.Is(failure, ErrLost):
			return failure
		case failure != nil:
			pause = renewalRetry
		default:
			pause = interval
		}
	}
}

func (l *Lease) renew(ctx context.Context) error {
	asked := time.Now()
	// A silent connection must leave time to try another.
	ctx, cancel := context.WithTimeout(ctx, min(l.Period/3, l.deadline.Load().Sub(asked)))
	defer cancel()

	read, renewed := l.read.Load(), false
	tx := db.Begin(db.Mode{})
	tx.Queue(renewSQL, l.ID, l.Period, read.epoch, read.snapshot).Exec(func(tag pgconn.CommandTag) error {
		renewed = tag.RowsAffected() == 1
		return nil
	})
	if err := tx.Commit(ctx, l.Renewals); err != nil {
		return err
	}
	if !renewed {
		l.deadline.Store(&asked)
		return fmt.Errorf("%w: it had expired in the database", ErrLost)
	}
	l.extend(asked)
	return nil
}

// Resign ends the lease now, and hands on whatever it still has.
func (l *Lease) Resign(ctx context.Context) error {
	tx := db.Begin(db.Mode{})
	tx.Queue("update sluice.dispatchers set expires_at = '-infinity' where id = $1", l.ID)
	if err := tx.Commit(ctx, l.Pool); err != nil {
		return err
	}
	_, err := recoverOne(ctx, l.Pool, l.ID)
	return err
}

// begin starts a transaction under the lease. Reads are among them, so that
// recovery ends one that a frozen process has left holding a snapshot.
func (l *Lease) begin(mode db.Mode) *db.Tx {
	mode.Under = l.ID
	return db.Begin(mode)
}
