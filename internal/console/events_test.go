package console_test

import (
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestAnEventsPageShowsAllItsDeliveries(t *testing.T) {
	t.Parallel()
	v := visit(t)
	says(t, v.get(200, "/console/topics"), "No topics yet")
	v.Call(201, "PUT", "/v1/topics/order.paid", `{"description": "<b>Paid</b>", "example": {"order": "<i>"}}`)
	for _, name := range []string{"first-hook", "second-hook"} {
		v.Target(name, "https://example.com", `"tenant": "<b>acme", "topics": ["order.*", "order.paid"]`)
	}
	event := sluicetest.Decode[struct {
		ID   string
		Jobs []struct{ ID string }
	}](t, v.Call(202, "POST", "/v1/events", `{"topic": "order.paid", "tenant": "<b>acme", "body": "the one body"}`))

	says(t, v.get(200, "/console/topics"), "order.paid", "<b>Paid</b>", `"<i>"`)
	says(t, v.get(200, "/console/events/"+event.ID), "Event of order.paid", "<b>acme", "first-hook", "second-hook")
	says(t, v.get(200, "/console/jobs/"+event.Jobs[0].ID), "Event order.paid", "Tenant <b>acme", "the one body")
	says(t, v.get(200, "/console/jobs?topic=order.paid&tenant=%3Cb%3Eacme"), "first-hook", "second-hook")
	says(t, v.get(200, "/console/targets/first-hook"), "Topics order.*, order.paid")
	v.get(303, "/console/jobs?id="+event.ID)
}
