package db

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// session is what we know about one connection.
type session struct {
	// readCommitted is set if a transaction is READ COMMITTED without asking for it.
	readCommitted bool
	// misfit marks a connection that would prepare statements by name through a pooler.
	misfit bool
	// parsed has the statements that are in pgx's cache, which pgx doesn't show. It parses any other before it runs the
	// batch, and so before begin.sql has set the search_path and the lock timeout. Tx.send sets those first in that case.
	// It is nil if pgx keeps no cache, and so parses every statement anew.
	parsed map[string]bool
	// direct is set once it is known that there is no pooler on the way.
	direct atomic.Bool
	// writes is shared by the connections of a pool.
	writes *writeLog
}

func sessionOf(conn *pgconn.PgConn) *session {
	const key = "sluice"
	data := conn.CustomData()
	s, ok := data[key].(*session)
	if !ok {
		s = &session{parsed: map[string]bool{}, writes: &writeLog{failing: map[string]Failure{}}}
		data[key] = s
	}
	return s
}

func (s *session) hasParsed(statements []*pgx.QueuedQuery) bool {
	return !slices.ContainsFunc(statements, func(q *pgx.QueuedQuery) bool { return !s.parsed[q.SQL] })
}

func (s *session) setParsed(statements []*pgx.QueuedQuery, parsed bool) {
	if s.parsed == nil {
		return
	}
	for _, q := range statements {
		s.parsed[q.SQL] = parsed
	}
}

// fitSessions makes a pool check each new connection for a pooler. Behind a pooler each transaction may get another
// server session, so unless the user has chosen how to send statements, the pool stops preparing them by name.
func fitSessions(config *pgxpool.Config, modeChosen bool) {
	var unnamed atomic.Bool
	writes := &writeLog{failing: map[string]Failure{}}
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		cancelOnlyDirectly(conn)
		if unnamed.Load() {
			conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		return nil
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		s, mode := sessionOf(conn.PgConn()), conn.Config().DefaultQueryExecMode
		s.writes = writes
		if mode == pgx.QueryExecModeDescribeExec {
			s.parsed = nil
		}
		ctx, cancel := context.WithTimeout(ctx, config.ConnConfig.ConnectTimeout)
		defer cancel()
		pooled, err := behindPooler(ctx, conn)
		if err != nil {
			return err
		}
		if !pooled {
			var level string
			err := conn.QueryRow(ctx, "show default_transaction_isolation", pgx.QueryExecModeExec).Scan(&level)
			s.readCommitted = level == "read committed"
			return err
		}
		if !modeChosen && mode == pgx.QueryExecModeCacheStatement {
			unnamed.Store(true)
			s.misfit = true
		}
		return nil
	}
	// A connection's mode can't be changed, so the pool makes another in its place.
	config.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) { return !sessionOf(conn.PgConn()).misfit, nil }
}

// behindPooler compares the process id from the login with the server's own. A pooler makes up the ids that it gives its clients.
func behindPooler(ctx context.Context, conn *pgx.Conn) (bool, error) {
	// A standby refuses even this query if it is SERIALIZABLE by default.
	results, err := conn.PgConn().Exec(ctx, "begin isolation level read committed; select pg_catalog.pg_backend_pid(); commit").ReadAll()
	if err != nil {
		return false, err
	}
	direct := string(results[1].Rows[0][0]) == fmt.Sprint(conn.PgConn().PID())
	sessionOf(conn.PgConn()).direct.Store(direct)
	return !direct, nil
}

// cancelOnlyDirectly keeps the one connection that config will make from sending a cancel request to a pooler.
// PgBouncer 1.18 exits if the sender of one hangs up too soon, as a process that is stopping does.
// Closing the connection ends the transaction anyway.
func cancelOnlyDirectly(config *pgx.ConnConfig) {
	var connected atomic.Pointer[session]
	dial, afterConnect := config.DialFunc, config.AfterConnect
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		connected.Store(sessionOf(conn))
		return afterConnect(ctx, conn)
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if s := connected.Load(); s != nil && !s.direct.Load() {
			return nil, ErrPooler
		}
		return dial(ctx, network, address)
	}
}
