package db_test

import (
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// inEachMode runs test on a new database with each way that pgx can send a statement, as poolers need.
// The tests look at the session from inside it, so it must stay the same one, and have the usual names.
func inEachMode(t *testing.T, test func(t *testing.T, url string)) {
	for _, mode := range []string{"cache_statement", "cache_describe", "exec"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(t, pgtest.Direct(pgtest.Database(t))+"&search_path=pg_catalog&default_query_exec_mode="+mode)
		})
	}
}

func TestSettingsHoldInTheTransactionAndEndWithIt(t *testing.T) {
	t.Parallel()
	const (
		inside = `select concat_ws(', ', current_setting('transaction_isolation'),
			current_setting('synchronous_commit'), current_setting('lock_timeout'))`
		session = "select pg_backend_pid() || md5(string_agg(name || setting, ',' order by name)) from pg_settings"
	)
	inEachMode(t, func(t *testing.T, url string) {
		for _, c := range []struct {
			byDefault string
			mode      db.Mode
			want      string
		}{
			{"off", db.Mode{}, "read committed, on, 1s"},
			{"remote_apply", db.Mode{}, "read committed, remote_apply, 1s"},
			{"on", db.Mode{Lossy: true, LockTimeout: 50 * time.Millisecond}, "read committed, off, 50ms"},
		} {
			pool := open(t, url+"&default_transaction_isolation=serializable&synchronous_commit="+c.byDefault, 1)
			before := selected[string](t, pool, session)
			var got string
			// The first use prepares the statements, and the second finds them prepared.
			for range 2 {
				tx := db.Begin(c.mode)
				tx.Queue(inside).QueryRow(func(row pgx.Row) error { return row.Scan(&got) })
				if err := tx.Commit(t.Context(), pool); err != nil || got != c.want {
					t.Errorf("Begin: got %q (%v), want %q", got, err, c.want)
				}
			}
			err := db.Interact(t.Context(), pool, func(tx pgx.Tx) error { return tx.QueryRow(t.Context(), inside).Scan(&got) })
			if err != nil || !c.mode.Lossy && got != c.want {
				t.Errorf("Interact: got %q (%v), want %q", got, err, c.want)
			}
			if selected[string](t, pool, session) != before {
				t.Error("the session's settings changed")
			}
		}
	})
}

func TestFailedTransactionWritesNothingAndKeepsItsConnection(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, url string) {
		pool := open(t, url, 1)
		execute(t, pool, "create schema app; create table app.numbers (n int unique deferrable initially deferred)")
		hold(t, url, "select pg_advisory_xact_lock(1)")
		const state = "select pg_backend_pid() || ' ' || count(*) from app.numbers"
		before := selected[string](t, pool, state)

		const insert = "insert into app.numbers values (1)"
		for statement, code := range map[string]string{
			"select from app.missing":         "42P01",
			"select 1 / 0":                    "22012",
			"select pg_advisory_xact_lock(1)": "55P03",
			insert:                            "23505",
		} {
			tx := db.Begin(db.Mode{LockTimeout: time.Millisecond})
			tx.Queue(insert)
			tx.Queue(statement)
			if err := tx.Commit(t.Context(), pool); db.Code(err) != code || db.Unavailable(err) {
				t.Errorf("%s: got %v, want %s", statement, err, code)
			}
			if got := selected[string](t, pool, state); got != before {
				t.Fatalf("%s: the backend and its rows went from %s to %s", statement, before, got)
			}
		}

		changedMind := errors.New("changed my mind")
		err := db.Interact(t.Context(), pool, func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), insert)
			return errors.Join(err, changedMind)
		})
		if got := selected[string](t, pool, state); !errors.Is(err, changedMind) || got != before {
			t.Errorf("Interact: got %v, and the backend and its rows went from %s to %s", err, before, got)
		}
	})
}

func TestLostConnectionIsUnavailableAndIsReplaced(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	pool := open(t, proxy.URL(), 1)
	commit := func() error {
		tx := db.Begin(db.Mode{})
		tx.Queue("select $1::text", "marker")
		return tx.Commit(t.Context(), pool)
	}
	proxy.Intercept([]byte("marker"), pgtest.LoseAnswer)
	if err := commit(); !db.Unavailable(err) {
		t.Errorf("with the answer lost: got %v", err)
	}
	proxy.Cut()
	if err := commit(); !db.Unavailable(err) {
		t.Errorf("with the link cut: got %v", err)
	}
	proxy.Restore()
	if err := commit(); err != nil {
		t.Errorf("with the link back: %v", err)
	}
}
