package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/wire"
)

type eventReceipt struct {
	ID        string         `json:"id"`
	Jobs      []job.Delivery `json:"jobs" doc:"One for each target that subscribes, of those that the token reaches."`
	Duplicate bool           `json:"duplicate" doc:"The idempotency key was taken, and this describes the first event."`
}

type eventReceiptList struct {
	Items []eventReceipt `json:"items" ref:"EventReceipt" doc:"In the request's order."`
}

func (s *Server) eventRoutes() {
	const tag = "Events"
	newEvent := job.EventFields.Object().About("null stands for a field's default, but for body.").Named("NewEvent")
	s.handle(wire.Route{
		Method: http.MethodPost, Path: "/v1/events", ID: "publish", Tag: tag, Summary: "Publish one event or many",
		Doc:     "At most 10,000 events and 32 MiB, which make at most 50,000 jobs. All are stored, or none.",
		Headers: enqueueHeaders, Errors: []int{http.StatusConflict},
		Body: wire.OneOf(newEvent, wire.ArrayOf(newEvent).UpTo(job.MaxBatch)), Lines: "One NewEvent on each line.",
		Answers: []wire.Answer{{
			Status: http.StatusAccepted, Doc: "They are stored: a receipt for one event, or items for a batch.",
			Body: wire.AnyOf(wire.Of[eventReceipt]().Named("EventReceipt"), wire.Of[eventReceiptList]().Named("EventReceipts")),
		}},
	}, access.Enqueue, s.postEvents)
	s.handle(wire.Route{
		Method: http.MethodGet, Path: "/v1/events/:id", ID: "getEvent", Tag: tag, Summary: "Read an event",
		Doc: "The filter event lists its jobs.", Answers: wire.OK("The event.", wire.Of[job.Publication]().Named("Event")),
	}, access.Read, s.getEvent)
}

func (s *Server) postEvents(c echo.Context) error {
	var receipts []job.Receipt
	var batch bool
	err := s.withJSON(c, batchLimit, func(body []byte) error {
		request, err := job.ParseEvents(body, comesInLines(c), s.MaxBody())
		if err != nil {
			return err
		}
		batch = request.Batch
		receipts, err = s.enqueue(c, s.publisher, request)
		return err
	})
	if err != nil {
		return err
	}
	items, scope := make([]eventReceipt, len(receipts)), callerOf(c).Scope()
	for i, r := range receipts {
		items[i] = eventReceipt{ID: r.ID, Jobs: []job.Delivery{}, Duplicate: r.Duplicate}
		counter := metrics.Stored
		if r.Duplicate {
			counter = metrics.Duplicate
		}
		counter.Add(float64(len(r.Fanout.Jobs)))
		for _, delivery := range r.Fanout.Jobs {
			if scope.Has(delivery.Target) {
				items[i].Jobs = append(items[i].Jobs, delivery)
			}
		}
	}
	if batch {
		return acceptBatch(c, eventReceiptList{items})
	}
	return reply(c, http.StatusAccepted, items[0])
}

func (s *Server) getEvent(c echo.Context) error {
	ctx, cancel := dbContext(c)
	defer cancel()
	event, err := job.GetEvent(ctx, s.Pool, callerOf(c), param(c, "id"))
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, event)
}
