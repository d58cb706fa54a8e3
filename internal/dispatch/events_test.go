package dispatch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

type eventReceipt struct {
	ID   string
	Jobs []job.Delivery
}

func publish(t *testing.T, c *sluicetest.Cluster, members string) eventReceipt {
	t.Helper()
	return sluicetest.Decode[eventReceipt](t, c.Call(202, "POST", "/v1/events", `{"topic": "order.paid", `+members+"}"))
}

// subscriber makes a target that may reach the test's receiver.
func subscriber(c *sluicetest.Cluster, name, url, tenant, more string) {
	c.Target(name, url, fmt.Sprintf(`"tenant": %q, "topics": ["order.*"], "public_only": false%s`, tenant, more))
}

func TestAnEventsBodyIsStoredOnceAndSentToEachSubscriber(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Call(201, "PUT", "/v1/topics/order.paid", "{}")
	subscriber(c, "a", r.URL, "acme", "")
	subscriber(c, "b", r.URL, "acme", `, "batch": {}`)
	subscriber(c, "other", r.URL, "Acme", "")
	c.Dispatcher()
	event := publish(t, c, `"tenant": "acme", "body": {"order":  42}`)
	c.AwaitDrained()
	act(t, c, "retry", event.Jobs[0].ID)
	c.AwaitDrained()

	var got []string
	for _, d := range r.Await(3) {
		got = append(got, d.Header.Get("Sluice-Target")+" "+d.Header.Get("Sluice-Topic")+" "+d.Body)
	}
	slices.Sort(got)
	const single = `a order.paid {"order":  42}`
	batch := `b  [{"id":"` + event.Jobs[1].ID + `","attempt":1,"topic":"order.paid","body":{"order":  42}}]`
	if want := []string{single, single, batch}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if copies := c.Count("select count(*) from (select body from sluice.jobs union all select body from sluice.events) b where body <> ''"); copies != 1 {
		t.Errorf("the body is stored %d times", copies)
	}
}

func TestAnEventNeverReachesATargetThatAnotherTenantHasTakenOver(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Call(201, "PUT", "/v1/topics/order.paid", "{}")
	subscriber(c, "ep", r.URL, "acme", "")
	c.Dispatcher()
	tx, err := c.DB.BeginTx(t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tx.Rollback(t.Context()) }()
	run := func(statement string) {
		if _, err := tx.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	run("select from sluice.subscriptions") // Its snapshot has the target as acme's.
	c.Call(204, "DELETE", "/v1/targets/ep", "")
	subscriber(c, "ep", r.URL, "globex", "")
	run(`select sluice.publish(topic => 'order.paid', tenant => 'acme', body => '"for acme"')`)
	run(`select sluice.enqueue(target => 'ep', body => '"for acme"')`)
	if err := tx.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	publish(t, c, `"tenant": "globex", "body": "for globex"`)
	c.AwaitDrained()

	if sent := r.Deliveries(); len(sent) != 1 || !strings.Contains(sent[0].Body, "globex") {
		t.Errorf("globex got %d requests: %v", len(sent), sent)
	}
	c.AwaitCount(2, "select count(*) from sluice.finished where state = 'canceled'")
}

func TestAnEventsTimeHoldsForEachOfItsJobs(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Call(201, "PUT", "/v1/topics/order.paid", "{}")
	subscriber(c, "a", r.URL, "acme", "")
	subscriber(c, "b", r.URL, "acme", "")
	subscriber(c, "aged", r.URL, "globex", `, "max_age": "1ms"`)
	for _, name := range []string{"a", "aged"} {
		c.Call(200, "POST", "/v1/targets/"+name+"/pause", "")
	}
	const debounced = `"tenant": "acme", "debounce_key": "k", "delay": "1h"`
	first, second := publish(t, c, debounced), publish(t, c, debounced)
	c.Call(201, "PUT", "/v1/topics/order.sent", "{}")
	c.Call(202, "POST", "/v1/events", `{"topic": "order.sent", `+debounced+"}") // It replaces neither.
	stale := slices.Concat(publish(t, c, `"tenant": "acme", "expires_at": "2020-01-01T00:00:00Z"`).Jobs, publish(t, c, `"tenant": "globex"`).Jobs)
	c.Dispatcher()
	for i := range 2 {
		expectReplaced(t, c, first.Jobs[i].ID, second.Jobs[i].ID)
	}
	for i := range 3 {
		c.Await(stale[i].ID, job.Dead)
	}
	if sent := r.Deliveries(); len(sent) > 0 {
		t.Errorf("%v was sent", sent)
	}
}

func TestAnEventIsDeletedWithItsLastJob(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Call(201, "PUT", "/v1/topics/order.paid", "{}")
	subscriber(c, "a", r.URL, "acme", "")
	subscriber(c, "b", r.URL, "acme", "")
	erased, expired := publish(t, c, `"tenant": "acme", "body": 1`), publish(t, c, `"tenant": "acme", "body": 2`)
	waiting := publish(t, c, `"tenant": "acme", "body": 3, "delay": "1h"`)
	publish(t, c, `"tenant": "nobody", "body": 4`)
	c.Call(200, "POST", "/v1/jobs/cancel?state=ready", "")

	c.Call(204, "DELETE", "/v1/jobs/"+erased.Jobs[0].ID, "")
	if body := c.Call(200, "GET", "/v1/jobs/"+erased.Jobs[1].ID+"/body", "").Body; body != "1" {
		t.Errorf("the other job's body is %q", body)
	}
	c.Call(204, "DELETE", "/v1/jobs/"+erased.Jobs[1].ID, "")
	c.Call(404, "GET", "/v1/events/"+erased.ID, "")

	act(t, c, "cancel", waiting.Jobs[0].ID)
	c.Execute(`update sluice.finished set finished_at = now() - interval '1 year'; update sluice.events set created_at = now() - interval '1 year'`)
	c.Dispatcher()
	c.AwaitCount(1, "select count(*) from sluice.jobs")
	c.AwaitCount(1, "select count(*) from sluice.events")
	c.Call(404, "GET", "/v1/events/"+expired.ID, "")
	c.Call(200, "GET", "/v1/events/"+waiting.ID, "")
}
