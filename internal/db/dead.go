package db

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// farewell is how long the server has to hang up on a connection that we have given up.
const farewell = 100 * time.Millisecond

// dropDeadConnections frees the pool's places from connections that are of no more use.
//
// After a timeout pgx sends a cancel request on a new socket, and then waits for the server to hang up. It allows
// that 15 s, during which the pool makes no other connection: long enough for one silent socket to cost a lease.
func dropDeadConnections(config *pgxpool.Config) {
	conn := config.ConnConfig
	dial, timeout := conn.DialFunc, conn.ConnectTimeout
	// Every socket starts with a deadline, and a cancel request's keeps it.
	conn.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		deadline := time.Now().Add(timeout)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		socket, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if err := socket.SetDeadline(deadline); err != nil {
			return nil, errors.Join(err, socket.Close())
		}
		return socket, nil
	}
	conn.AfterConnect = func(_ context.Context, c *pgconn.PgConn) error { return c.Conn().SetDeadline(time.Time{}) }

	config.BeforeClose = func(c *pgx.Conn) {
		if !c.IsClosed() {
			return
		}
		select {
		case <-c.PgConn().CleanupDone():
		case <-time.After(farewell):
			c.PgConn().Conn().Close()
		}
	}

	// After a failover the address may lead to the new primary, while old connections stay with a standby.
	keep := conn.OnPgError
	conn.OnPgError = func(c *pgconn.PgConn, err *pgconn.PgError) bool { return keep(c, err) && !Unwritable(err) }
}
