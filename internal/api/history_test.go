package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestAJobKeepsWhatWasDoneToIt(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(email(`"delay": "7d"`))
	equal(t, "not before", c.Job(id).NotBefore().Sub(c.Job(id).CreatedAt).Hours(), 7*24)
	hastened, canceled, replayed := c.act("retry", id), c.act("cancel", id), c.act("retry", id)
	c.act("retry", id) // It is ready, so this does nothing.
	equal(t, "history", fmt.Sprint(c.Job(id).History), fmt.Sprint([]job.Event{
		{At: *hastened.RetriedAt, Action: "retry", Was: "scheduled", DueAt: hastened.NextAttemptAt},
		{At: *canceled.FinishedAt, Action: "cancel", Was: "ready"},
		{At: *replayed.RetriedAt, Action: "replay", Was: "canceled", DueAt: replayed.NextAttemptAt, FinishedAt: canceled.FinishedAt},
	}))
	equal(t, "not before, after a retry", replayed.NotBefore(), nil)

	c.Execute("update sluice.jobs set history = null")
	equal(t, "a retry from before histories", fmt.Sprint(c.Job(id).History),
		fmt.Sprint([]job.Event{{At: *replayed.RetriedAt, Action: "retry", DueAt: replayed.RetriedAt}}))

	c.Execute(`update sluice.jobs set retried_at = null,
		history = (select jsonb_agg(jsonb_build_object('at', to_timestamp(n), 'action', 'retry')) from generate_series(1, 100) n)`)
	last := c.act("cancel", id).History
	equal(t, "a full history", fmt.Sprint(len(last), last[0].At.Unix(), " ", last[99].Action), "100 2 cancel")
}

func TestAnAttemptSaysWhereItWentAndACallbackHasTheKeys(t *testing.T) {
	t.Parallel()
	c := start(t)
	moved := sluicetest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/new")
		w.WriteHeader(http.StatusMovedPermanently)
		fmt.Fprint(w, strings.Repeat("x", 4097))
	})
	told := sluicetest.NewReceiver(t, nil)
	c.Target("told", told.URL, "")
	c.Target("moved", moved.URL+"/old", `"on_dead": "told", "retry": {"max_attempts": 1}`)
	id := c.Enqueue(`{"target": "moved", "key": "tenant-7", "idempotency_key": "order-42"}`)
	c.Dispatcher()
	contains(t, told.Await(1)[0].Body, `"key":"tenant-7","idempotency_key":"order-42"`)
	for _, path := range []string{"/v1/jobs/" + id, "/v1/jobs?idempotency_key=order-42"} {
		contains(t, c.Call(200, get, path, "").Body, `"url":"`+moved.URL+`/old","location":"/new","response_truncated":true`)
	}
	c.Enqueue(`{"target": "moved"}`)
	contains(t, told.Await(2)[1].Body, `"key":null,"idempotency_key":null`)
	contains(t, c.Call(200, get, "/v1/jobs?target=told&key=tenant-7", "").Body, `"parent":"`+id)
}
