package cli_test

import (
	"strings"
	"testing"
)

func TestPublishMakesAJobForEachSubscriber(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	sh.ok("topics", "put", "order.paid", "description=An order was paid", `example={"order": 42}`)
	wantIn(t, sh.ok("topics", "list"), "order.paid", "An order was paid")
	c.Target("acme-hook", "https://acme.example.com", `"tenant": "acme", "topics": ["order.*"]`)

	publish := []string{"publish", "order.paid", `{"order": 42}`, "--tenant", "acme", "--idempotency-key", "k"}
	id := strings.TrimSpace(sh.ok(publish...))
	wantIn(t, sh.ok("jobs", "list", "--event", id, "--topic", "order.paid", "--tenant", "acme"), "acme-hook")
	wantIn(t, sh.ok(append(publish, "--json")...), id, `"duplicate"`)
	equal(t, c.Count("select count(*) from sluice.jobs"), 1)
	sh.fails(3, `there is no topic "order.payed"`, "publish", "order.payed")
	sh.fails(2, "must be a topic's name", "publish", `{"order": 42}`)
}
