package retention_test

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestADispatcherDeletesAJobAndItsKeyCanBeUsedAgain(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	c.Target("t", c.URL+"/healthz", "")
	c.Target("gone", c.URL+"/nowhere", `"retry": {"max_attempts": 1}`)
	const keyed = `{"target": "t", "idempotency_key": "once"}`
	succeeded, dead, waiting := c.Enqueue(keyed), c.Enqueue(`{"target": "gone"}`), c.Enqueue(`{"target": "t", "delay": "1d"}`)
	first := c.Dispatcher()
	c.Await(succeeded, "succeeded")
	c.Await(dead, "dead")
	c.AwaitCount(1, "select count(*) from sluice.retention where not busy and version > 0")
	first.Stop()
	c.AwaitCount(2, "select count(*) from sluice.finished where finished_at < now() - interval '1 s'")

	c.Dispatcher("SLUICE_RETENTION=1s")
	c.AwaitCount(2, "select count(*) from sluice.jobs")
	c.Call(http.StatusNotFound, http.MethodGet, "/v1/jobs/"+succeeded, "")
	c.Await(dead, "dead")
	c.Await(waiting, "scheduled")
	if c.Enqueue(keyed) == succeeded {
		t.Error("the key still names the deleted job")
	}
}
