package pgtest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

const countNotes = "SELECT count(*) FROM notes"

// proxied returns a proxy to a database with a table of notes, and a connection each through and around it.
func proxied(t *testing.T) (proxy *pgtest.Proxy, through, direct *pgx.Conn) {
	t.Parallel()
	url := pgtest.Admin(pgtest.Database(t))
	direct = connect(t, url)
	execute(t, direct, "CREATE TABLE notes (note text)")
	proxy = pgtest.NewProxy(t, url)
	return proxy, connect(t, proxy.URL()), direct
}

func insert(t *testing.T, conn *pgx.Conn, note string) error {
	_, err := conn.Exec(t.Context(), "INSERT INTO notes VALUES ($1)", note)
	return err
}

func TestCutAndRestore(t *testing.T) {
	proxy, through, _ := proxied(t)
	proxy.Cut()
	if through.Ping(t.Context()) == nil {
		t.Error("an open connection survived the cut")
	}
	if _, err := pgx.Connect(t.Context(), proxy.URL()); err == nil {
		t.Error("a new connection got through the cut")
	}
	proxy.Restore()
	if err := insert(t, connect(t, proxy.URL()), "back"); err != nil {
		t.Error(err)
	}
}

func TestSilenceOutlastsRestoreOnlyOnOldConnections(t *testing.T) {
	proxy, through, direct := proxied(t)
	proxy.Silence()
	brief := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	if _, err := pgx.Connect(brief(), proxy.URL()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a new connection got %v, want no answer", err)
	}
	proxy.Restore()
	if _, err := through.Exec(brief(), "INSERT INTO notes VALUES ('lost')"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the old connection got %v, want no answer", err)
	}
	if err := insert(t, connect(t, proxy.URL()), "back"); err != nil || scalar[int](t, direct, countNotes) != 1 {
		t.Errorf("got %v, want the new connection's note alone", err)
	}
}

func TestLoseAnswer(t *testing.T) {
	proxy, through, direct := proxied(t)
	fired := proxy.Intercept([]byte("marked"), pgtest.LoseAnswer)
	if err := insert(t, through, "plain"); err != nil {
		t.Fatalf("a write without the marker: %v", err)
	}
	// Most of this write arrives after the marker has.
	if insert(t, through, "marked"+strings.Repeat("x", 4<<20)) == nil {
		t.Fatal("the answer arrived")
	}
	<-fired
	if n := scalar[int](t, direct, countNotes); n != 2 {
		t.Errorf("%d notes once the client saw the failure, want 2", n)
	}
	if err := insert(t, connect(t, proxy.URL()), "marked"); err != nil {
		t.Errorf("the fault fired twice: %v", err)
	}
}

func TestHoldRequest(t *testing.T) {
	proxy, through, direct := proxied(t)
	execute(t, through, "BEGIN; INSERT INTO notes VALUES ('late')")
	fired := proxy.Intercept([]byte("COMMIT"), pgtest.HoldRequest)
	if _, err := through.Exec(t.Context(), "COMMIT"); err == nil {
		t.Fatal("the client's side stayed open")
	}
	<-fired
	proxy.Cut()
	if n := scalar[int](t, direct, countNotes); n != 0 {
		t.Fatal("the commit was not held")
	}
	proxy.Restore()
	pgtest.Eventually(t, "the late commit", func() bool { return scalar[int](t, direct, countNotes) == 1 })
}

func TestStallAnswer(t *testing.T) {
	const size = 16 << 20 // more than the server's send buffer
	proxy, through, direct := proxied(t)
	fired := proxy.Intercept([]byte("mark"), pgtest.StallAnswer)
	var answer string
	done := make(chan error, 1)
	go func() {
		done <- through.QueryRow(t.Context(), "SELECT repeat($1, $2)", "mark", size/4).Scan(&answer)
	}()
	<-fired
	pgtest.Eventually(t, "the server to block on its write", func() bool {
		return scalar[int](t, direct,
			"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'ClientWrite'") == 1
	})
	if len(done) > 0 {
		t.Error("the query ended during the stall")
	}
	proxy.Restore()
	if err := <-done; err != nil || len(answer) != size {
		t.Errorf("got %d bytes and %v, want %d bytes", len(answer), err, size)
	}
}

func TestProxyEndsWithTrafficHeld(t *testing.T) {
	_, _, direct := proxied(t)
	t.Run("user", func(t *testing.T) {
		proxy := pgtest.NewProxy(t, direct.Config().ConnString())
		proxy.Intercept([]byte("never"), pgtest.HoldRequest)
		if insert(t, connect(t, proxy.URL()+"&application_name=held"), "never") == nil {
			t.Error("the write was not held")
		}
	})
	pgtest.Eventually(t, "the held connection to close", func() bool {
		return scalar[int](t, direct, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'held'") == 0
	})
	if n := scalar[int](t, direct, countNotes); n != 0 {
		t.Error("the held write was forwarded without a Restore")
	}
}
