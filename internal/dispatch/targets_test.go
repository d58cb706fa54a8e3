package dispatch_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enqueueUncommitted calls sluice.enqueue in a transaction that it leaves open.
func enqueueUncommitted(t *testing.T, c *sluicetest.Cluster, arguments string) (tx pgx.Tx, id string) {
	t.Helper()
	tx, err := c.DB.Begin(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // It may have ended already.
	check(t, tx.QueryRow(t.Context(), "select sluice.enqueue("+arguments+")").Scan(&id))
	return tx, id
}

// awaitRound returns once a dispatcher has taken in all that was committed before the call.
func awaitRound(t *testing.T, c *sluicetest.Cluster) {
	t.Helper()
	c.Await(c.Enqueue(`{"url": "`+sluicetest.NewReceiver(t, nil).URL+`"}`), "succeeded")
}

func TestAPausedTargetGetsNothingUntilItIsResumed(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Dispatcher()
	c.Await(c.Enqueue(plainJob), "succeeded")
	c.Call(200, "POST", "/v1/targets/t/pause", "")
	awaitRound(t, c)
	id := c.Enqueue(plainJob)
	c.Call(200, "PATCH", "/v1/targets/t", `{"url": "`+r.URL+`/moved"}`)
	awaitRound(t, c)
	if j := c.Job(id); j.State != "ready" || len(r.Deliveries()) != 1 {
		t.Fatalf("a paused target's job is %s", j.State)
	}
	c.Call(200, "POST", "/v1/targets/t/resume", "")
	if d := r.Await(2)[1]; d.URI != "/moved" {
		t.Errorf("the attempt went to %s, not to the target as it then was", d.URI)
	}
}

func TestADispatcherMakesTheTargetForABareURLFromSQL(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Dispatcher()
	name := "auto:" + strings.Replace(r.URL, "://", ":", 1)
	for i := range 2 {
		tx, id := enqueueUncommitted(t, c, "url => '"+r.URL+"/a%2Fb?x=1', method => 'patch'")
		check(t, tx.Commit(t.Context()))
		expectAttempts(t, c.Await(id, "succeeded"), "1:200")
		if d := r.Await(i + 1)[i]; d.URI != "/a%2Fb?x=1" || d.Method != http.MethodPatch || d.Header.Get("Sluice-Target") != name {
			t.Errorf("got %+v", d)
		}
		// The second time round, it is made again from its tombstone.
		c.Call(204, "DELETE", "/v1/targets/"+name, "")
	}
}

func TestOverridesHoldOnlyWhileTheTargetAllowsThem(t *testing.T) {
	c, r := setup(t, `"allow_overrides": true, "retry": {"max_attempts": 1}`, nil)
	first := c.Dispatcher()
	c.Await(c.Enqueue(`{"target": "t", "url": "other?q=1", "method": "DELETE"}`), "succeeded")
	if d := r.Deliveries()[0]; d.URI != "/other?q=1" || d.Method != http.MethodDelete {
		t.Errorf("got %+v", d)
	}
	first.Stop()

	for change, want := range map[string]string{
		`{"url": "` + sluicetest.NewReceiver(t, nil).URL + `"}`: "scheme, host and port",
		`{"allow_overrides": false}`:                            "allow_overrides",
	} {
		c.Call(200, "PATCH", "/v1/targets/t", `{"allow_overrides": true, "url": "`+r.URL+`"}`)
		id := c.Enqueue(`{"target": "t", "url": "` + r.URL + `/x"}`)
		c.Call(200, "PATCH", "/v1/targets/t", change)
		d := c.Dispatcher()
		expectError(t, c.Await(id, "dead").Attempts[0], want)
		d.Stop()
	}
	if n := len(r.Deliveries()); n != 1 {
		t.Errorf("%d requests arrived, want 1", n)
	}
}

func TestAJobThatCommitsAfterItsTargetWasDeletedIsCanceled(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Dispatcher()
	late, lateID := enqueueUncommitted(t, c, "'t'")
	later, laterID := enqueueUncommitted(t, c, "'t', idempotency_key => 'k'")
	// This one still sees the target after it has gone.
	stale, err := c.DB.BeginTx(t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	check(t, err)
	defer stale.Rollback(t.Context()) //nolint:errcheck // It has ended unless the test failed.
	_, err = stale.Exec(t.Context(), "select")
	check(t, err)
	c.Call(204, "DELETE", "/v1/targets/t", "")

	check(t, late.Commit(t.Context()))
	c.Await(lateID, "canceled")
	var staleID string
	check(t, stale.QueryRow(t.Context(), "select sluice.enqueue('t')").Scan(&staleID))
	check(t, stale.Commit(t.Context()))
	c.Await(staleID, "canceled")

	// A new target of the same name doesn't inherit them.
	c.Target("t", r.URL, "")
	check(t, later.Commit(t.Context()))
	expectAttempts(t, c.Await(laterID, "canceled"))
	id := c.Enqueue(`{"target": "t", "idempotency_key": "k"}`)
	if c.Await(id, "succeeded"); len(r.Deliveries()) != 1 {
		t.Errorf("%d deliveries, want the new target's one", len(r.Deliveries()))
	}
}

func TestARunningJobOfADeletedTargetIsNotRetried(t *testing.T) {
	release := make(chan struct{})
	c, r := setup(t, `"retry": {"min_backoff": "1h"}`, func(w http.ResponseWriter, r *http.Request) {
		sluicetest.Hold(release)(w, r)
		w.WriteHeader(http.StatusInternalServerError)
	})
	c.Dispatcher()
	id := c.Enqueue(plainJob)
	r.AwaitOpen(1)
	c.Call(409, "DELETE", "/v1/targets/t", "")
	c.Call(204, "DELETE", "/v1/targets/t?force=true", "")
	awaitRound(t, c)
	close(release)
	expectAttempts(t, c.Await(id, "canceled"), "1:500")
}

func TestATargetThatCannotBeReadHoldsUpNoOther(t *testing.T) {
	t.Run("value", func(t *testing.T) { testUnreadable(t, `{"concurrency": {"from": "the future"}}`) })
	t.Run("field", func(t *testing.T) { testUnreadable(t, `{"from": "the future"}`) })
}

func testUnreadable(t *testing.T, settings string) {
	c, r := setup(t, "", nil)
	id := c.Enqueue(plainJob)
	_, err := c.DB.Exec(t.Context(), "update sluice.targets set settings = settings || $1", settings)
	check(t, err)
	d := c.Dispatcher()
	awaitRound(t, c)
	d.WantLog(`can't read its settings","target":"t"`)
	if status := c.Call(200, "GET", "/v1/targets/t", "").Body; !strings.Contains(status, `"paused"`) || len(r.Deliveries()) != 0 {
		t.Fatalf("%d deliveries to %s", len(r.Deliveries()), status)
	}
	c.Call(409, "PATCH", "/v1/targets/t", `{"timeout": 5}`)
	c.Call(200, "PUT", "/v1/targets/t", `{"url": "`+r.URL+`"}`)
	c.Await(id, "succeeded")
}

func TestANewTargetInheritsNoIdempotencyKey(t *testing.T) {
	c, r := setup(t, "", nil)
	tx, orphan := enqueueUncommitted(t, c, "'t', idempotency_key => 'k', delay => '1 day'")
	c.Call(204, "DELETE", "/v1/targets/t", "")
	check(t, tx.Commit(t.Context()))
	c.Target("t", r.URL, "")
	c.Dispatcher()
	const spec = `{"target": "t", "idempotency_key": "k"}`
	id := c.Enqueue(spec)
	if again := c.Enqueue(spec); id == orphan || again != id {
		t.Fatalf("got the ids %s and %s after the orphan %s", id, again, orphan)
	}
	c.Await(id, "succeeded")
}
