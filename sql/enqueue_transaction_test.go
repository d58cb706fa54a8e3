package sql_test

import (
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func (a application) awaitBlocked(n int) {
	a.t.Helper()
	a.AwaitCount(n, "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'")
}

func TestEnqueueSharesTheFateOfItsTransactionAndSavepoint(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connect("begin")
	c.enqueue(`'email', '1', idempotency_key => 'k'`)
	a.wantJobs(0)
	c.run("rollback; begin; savepoint s")
	c.enqueue(`'email', '2', idempotency_key => 'k'`)
	c.run("rollback to s")
	c.fails("select sluice.enqueue('nobody')", "23503", "target: ")
	c.run("rollback to s")
	id := c.enqueue(`'email', '3', idempotency_key => 'k'`)
	c.run("release s; commit")
	a.wantJobs(1)
	a.wantBody(id, "3", "application/json")
	// Dispatchers find work by the id of the top transaction, which is all that a snapshot lists.
	a.AwaitCount(1, "select count(*) from sluice.arrivals where xid::xid <> xmin")
}

func TestEnqueueWorksInTriggersAndOverManyRows(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connect(`
		create table orders (id int primary key);
		create function announce() returns trigger language plpgsql as $$
		begin
			perform sluice.enqueue(target => 'email', body => to_jsonb(new), idempotency_key => 'order-' || new.id);
			return new;
		end $$;
		create trigger at_once after insert on orders for each row execute function announce();
		create constraint trigger at_commit after insert on orders deferrable initially deferred for each row execute function announce()`)
	c.run("insert into orders values (1), (2), (3)")
	a.wantJobs(3)
	const distinct = "select count(distinct sluice.enqueue('email', to_json(id % 1), idempotency_key => 'k' || id % 2))::text from orders"
	if got := c.text(distinct); got != "2" {
		t.Errorf("two keys in one statement gave %s ids", got)
	}
	a.wantJobs(5)
}

func TestOpenTransactionMakesNobodyElseWait(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	enqueueAll := func(c caller, key string) {
		c.enqueue(`'email', key => 'tenant', idempotency_key => $1`, key)
		c.enqueue(`'email', idempotency_key => 'committed'`)
		c.enqueue(`url => 'https://example.com/new'`)
	}
	a.Enqueue(`{"target": "email", "idempotency_key": "committed"}`)
	open, other := a.connect("begin isolation level serializable"), a.connect("set lock_timeout = '2s'; begin isolation level serializable")
	enqueueAll(open, "one")
	enqueueAll(other, "other")
	other.run("commit")

	// The API gives up on a lock with a 503.
	a.Enqueue(`{"url": "https://example.com/new"}`)
	a.Call(http.StatusOK, http.MethodGet, "/v1/targets/auto:https:example.com", "")
	a.Call(http.StatusOK, http.MethodPatch, "/v1/targets/email", `{"concurrency": 1}`)
	a.Call(http.StatusOK, http.MethodPost, "/v1/targets/email/pause", "")
	a.Call(http.StatusNoContent, http.MethodDelete, "/v1/targets/email?force=true", "")
	other.run("update sluice.settings set max_body = 99")
	open.run("commit")
}

func TestConcurrentDuplicateWaitsForTheFirstTransaction(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	for _, tt := range []struct{ isolation, end, want string }{
		{"read committed", "commit", "the first id"},
		{"read committed", "rollback", "a new id"},
		{"repeatable read", "commit", "40001"},
		{"repeatable read", "rollback", "a new id"},
		{"serializable", "commit", "40001"},
	} {
		arguments := "'email', idempotency_key => '" + tt.isolation + tt.end + "'"
		first, second := a.connect("begin"), a.connect("begin isolation level "+tt.isolation)
		id := first.enqueue(arguments)
		var got string
		var call errgroup.Group
		call.Go(func() error { return second.QueryRow(t.Context(), "select sluice.enqueue("+arguments+")").Scan(&got) })
		a.awaitBlocked(1)
		first.run(tt.end)
		switch err := call.Wait(); {
		case err != nil:
			got = db.Code(err)
		case got == id:
			got = "the first id"
		default:
			got = "a new id"
		}
		if got != tt.want {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}

func TestBatchesTakeTheirKeysInOneOrder(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	// If each batch took its own first key, both would stop at m, and deadlock once that is free.
	gate := a.connect("begin")
	gate.enqueue("'email', idempotency_key => 'm'")
	var batches errgroup.Group
	for _, keys := range [][]string{{"a", "m", "z"}, {"z", "m", "a"}} {
		batches.Go(func() error {
			_, err := a.DB.Exec(t.Context(), `select from sluice.store_jobs(
				'{email,email,email}', null, null, null, null, '{1,1,1}', null, null, null, null, $1, null, null, null)`, keys)
			return err
		})
	}
	a.awaitBlocked(2)
	gate.run("rollback")
	if err := batches.Wait(); err != nil {
		t.Fatal(err)
	}
	a.wantJobs(3)
}

func TestEnqueueMakesOnlyItsOwnTransactionDurable(t *testing.T) {
	t.Parallel()
	c := newApplication(t).connect("")
	const settings = "select concat_ws(' ', current_setting('search_path'), current_setting('enable_seqscan'), " +
		"current_setting('plan_cache_mode'))"
	before := c.text(settings)
	for session, want := range map[string]string{"off": "on", "local": "local", "remote_apply": "remote_apply"} {
		c.run("set synchronous_commit = " + session)
		c.run("begin; savepoint s; select sluice.enqueue('email'); release s")
		if got := c.text("show synchronous_commit"); got != want {
			t.Errorf("%s became %s in the transaction, want %s", session, got, want)
		}
		if got := c.text(settings); got != before {
			t.Errorf("the caller's settings %s became %s", before, got)
		}
		c.run("commit")
		if got := c.text("show synchronous_commit"); got != session {
			t.Errorf("%s became %s after the transaction", session, got)
		}
	}
}

func TestJobSurvivesACrashThoughCommitsAreAsynchronous(t *testing.T) {
	t.Parallel()
	// With the background writers idle, only a commit that asks for it reaches the disk.
	server := pgtest.Server(t, map[string]string{
		"synchronous_commit": "off", "wal_writer_delay": "10s", "bgwriter_lru_maxpages": "0", "autovacuum": "off", "fsync": "off",
	})
	a := newApplicationOn(t, pgtest.DatabaseOn(t, server))
	a.API.Stop()
	c := a.connect("create table orders (id int)")
	c.run("checkpoint")
	c.run("begin; insert into orders values (1); select sluice.enqueue('email'); commit")
	if err := server.Crash(); err != nil {
		t.Fatal(err)
	}
	if err := server.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := a.connect("").text("select (select count(*) from orders) || ' ' || (select count(*) from sluice.queue)"); got != "1 1" {
		t.Errorf("orders and jobs after the crash: got %s, want 1 1", got)
	}
}
