package sql_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// lull makes the next enqueue the first for a long time.
func (a application) lull() { a.Execute("select setval('sluice.last_wake', 1)") }

// listener returns a function that counts the wake-ups since it was last called.
func listener(t *testing.T, url string) (wakes func() int) {
	t.Helper()
	config, err := pgx.ParseConfig(pgtest.Admin(url))
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { count++ }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.PgConn().Conn().Close() })
	wakes = func() int {
		count = 0
		// Notifications come in the order of their commits, and a session's own before it is ready again.
		if _, err := conn.Exec(t.Context(), "listen sluice_wake; notify sluice_wake"); err != nil {
			t.Fatal(err)
		}
		return count - 1
	}
	wakes()
	return wakes
}

func TestOnlyOneEnqueuerAtATimeWakesTheDispatchers(t *testing.T) {
	t.Parallel()
	url := pgtest.Installed(t)
	a := newApplicationOn(t, url)
	wakes := listener(t, url)
	first, second := a.connect("begin"), a.connect("set lock_timeout = '2s'")
	first.enqueue("'email'")
	a.lull()
	second.enqueue("'email'")
	if n := wakes(); n != 0 {
		t.Errorf("%d wake-ups came beside an open transaction that is to send one", n)
	}
	first.run("commit")
	if n := wakes(); n != 1 {
		t.Errorf("its commit sent %d wake-ups", n)
	}
}

func TestATransactionThatEnqueuedCanBePrepared(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"max_prepared_transactions": "1"})
	a := newApplicationOn(t, pgtest.DatabaseOn(t, server))
	c := a.connect("begin")
	c.enqueue("'email'")
	c.run("prepare transaction 'p'")
	c.run("commit prepared 'p'")
	a.wantJobs(1)
}
