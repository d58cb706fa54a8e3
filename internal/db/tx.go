package db

import (
	"cmp"
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
)

//go:embed begin.sql
var beginSQL string

// markedSQL begins a transaction and takes the advisory lock by which the governor knows Sluice's own.
// The governor then spares the transaction even if this process stalls before it sends more.
const markedSQL = `begin isolation level read committed;
	select pg_catalog.pg_try_advisory_xact_lock_shared(x'736c756963655458'::bigint);`

// openSQL begins a transaction in a round trip of its own. The caller appends the lock timeout.
const openSQL = markedSQL + `
	set local search_path = pg_catalog, pg_temp;
	set local idle_in_transaction_session_timeout = '10s';
	set local lock_timeout = `

const defaultLockTimeout = time.Second

// Mode is how a transaction commits and waits. The zero value is a durable commit.
type Mode struct {
	// Lossy lets the commit return before it is on disk, so a crash may undo it.
	Lossy bool
	// LockTimeout is how long to wait for any one lock: a second by default.
	LockTimeout time.Duration
	// Under, if not 0, is an advisory lock to hold, shared. It is taken with the
	// settings, so that the first queued statement's snapshot comes after any wait for it.
	Under int64
	// Read marks one statement that writes nothing. Where the server's default
	// isolation is READ COMMITTED, that needs no BEGIN and no COMMIT.
	Read bool
	// Timed, if set, is given the seconds from asking for a connection to the commit's answer.
	Timed prometheus.Observer
}

// The usual modes.
var (
	Durable = Mode{}
	Reading = Mode{Read: true}
)

// Tx is a READ COMMITTED transaction that is sent whole, with its COMMIT, in one
// round trip. So it stays open for this process only while a large result waits to be read.
// Only a connection's first use of a statement takes more trips, with no row locked meanwhile.
type Tx struct {
	pgx.Batch
	mode Mode
}

// Begin starts to compose a transaction. Queue its statements, then call Commit.
func Begin(mode Mode) *Tx {
	tx := &Tx{mode: mode}
	tx.Queue("begin isolation level read committed")
	tx.Queue(beginSQL, mode.lockTimeout(), !mode.Lossy, pgtype.Int8{Int64: mode.Under, Valid: mode.Under != 0})
	return tx
}

func (m Mode) lockTimeout() string {
	return strconv.FormatInt(cmp.Or(m.LockTimeout, defaultLockTimeout).Milliseconds(), 10)
}

// Commit runs the transaction. The statements' callbacks run before it is known
// to have committed, so use what they read only if Commit returns nil.
func (tx *Tx) Commit(ctx context.Context, pool *pgxpool.Pool) error {
	began := time.Now()
	conn, err := pool.Acquire(ctx)
	if err != nil && tx.mode.Read {
		return err
	} else if err != nil {
		return uncommitted{err}
	}
	defer conn.Release()
	// Failures are counted by the caller's first statement, which follows the two that Begin queued.
	kind := tx.QueuedQueries[min(2, len(tx.QueuedQueries)-1)].SQL
	err = tx.send(ctx, conn.Conn())
	if !tx.mode.Read {
		sessionOf(conn.Conn().PgConn()).writes.note(kind, err)
		if rolledBack(err) {
			err = uncommitted{err}
		}
	}
	if err != nil && conn.Conn().PgConn().TxStatus() != 'I' {
		// The pool closes a connection that comes back inside a transaction, also if this fails.
		_, _ = conn.Exec(ctx, "rollback")
	}
	if err == nil && tx.mode.Timed != nil {
		tx.mode.Timed.Observe(time.Since(began).Seconds())
	}
	return err
}

func (tx *Tx) send(ctx context.Context, conn *pgx.Conn) error {
	session := sessionOf(conn.PgConn())
	statements := tx.QueuedQueries[1:]
	known := session.hasParsed(statements)
	switch {
	case !known:
		// pgx has new statements parsed before it runs any of the batch, which would be under the session's search_path.
		if _, err := conn.Exec(ctx, openSQL+tx.mode.lockTimeout()); err != nil {
			return err
		}
		tx.QueuedQueries = statements
		tx.Queue("commit")
	case tx.mode.Read && session.readCommitted:
		// A batch is one transaction anyway.
		tx.QueuedQueries = statements
	default:
		tx.Queue("commit")
	}
	err := conn.SendBatch(ctx, &tx.Batch).Close()
	if !known || err != nil {
		// pgx forgets the statements of a batch that failed.
		session.setParsed(statements, err == nil)
	}
	return err
}

// Exec runs one statement in a transaction of its own.
func (m Mode) Exec(ctx context.Context, pool *pgxpool.Pool, sql string, arguments ...any) error {
	tx := Begin(m)
	tx.Queue(sql, arguments...)
	return tx.Commit(ctx, pool)
}

// QueryRow is Exec for a statement that returns one row. It runs when that is scanned.
func (m Mode) QueryRow(ctx context.Context, pool *pgxpool.Pool, sql string, arguments ...any) pgx.Row {
	return lazyRow(func(into ...any) error {
		tx := Begin(m)
		tx.Queue(sql, arguments...).QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
		return tx.Commit(ctx, pool)
	})
}

type lazyRow func(into ...any) error

func (scan lazyRow) Scan(into ...any) error { return scan(into...) }

// Select reads rows in a transaction of its own.
func Select[T any](ctx context.Context, pool *pgxpool.Pool, scan pgx.RowToFunc[T], sql string, arguments ...any) (all []T, err error) {
	tx := Begin(Reading)
	tx.Queue(sql, arguments...).Query(func(rows pgx.Rows) (err error) {
		all, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = tx.Commit(ctx, pool)
	return all, err
}

// Interact runs fn in a durable transaction with the same settings, for work that
// must read before it knows what to write. It commits if fn returns nil.
func Interact(ctx context.Context, pool *pgxpool.Pool, fn func(pgx.Tx) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return uncommitted{err}
	}
	defer conn.Release()
	committing := false
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: openSQL + Mode{}.lockTimeout()}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, beginSQL, Mode{}.lockTimeout(), true, nil); err != nil {
			return err
		}
		err := fn(tx)
		committing = err == nil
		return err
	})
	sessionOf(conn.Conn().PgConn()).writes.note("interactive", err)
	if err != nil && (!committing || rolledBack(err)) {
		return uncommitted{err}
	}
	return err
}

// Each returns a callback for a queued query that calls scan on every row.
func Each(scan func(pgx.Rows) error) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	}
}
