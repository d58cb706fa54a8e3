package db_test

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// pgx pings a connection that has been idle for a second, and by default waits for the answer for ever.
func TestIdleConnectionThatIgnoresItsPingIsReplaced(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Direct(pgtest.Database(t))) // The backend tells the connections apart.
	pool := open(t, proxy.URL(), 2)
	silent := selected[int](t, pool, "select pg_catalog.pg_backend_pid()")
	proxy.Intercept([]byte("-- ping"), pgtest.StallAnswer)
	time.Sleep(time.Second + 10*time.Millisecond)

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var backend int
	if err := pool.QueryRow(ctx, "select pg_catalog.pg_backend_pid()").Scan(&backend); err != nil || backend == silent {
		t.Errorf("got backend %d (%v), want another than %d", backend, err, silent)
	}
}
