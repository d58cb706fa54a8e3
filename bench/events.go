package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
)

// endpointsEach is about how many of 10,000 endpoints each of 3,000 tenants has.
const endpointsEach = 3

// publisher is sluice with events in place of jobs. Each event makes a job for every endpoint of one tenant.
type publisher struct {
	sluice
	tenants int
	// plain enqueues the same jobs directly.
	plain bool
}

func (p *publisher) open(ctx context.Context, r *rig) error {
	if err := p.sluice.open(ctx, r); err != nil {
		return err
	}
	if err := p.call(ctx, http.MethodPut, "/v1/topics/order.paid", []byte("{}")); err != nil {
		return err
	}
	p.targets = p.tenants * endpointsEach
	return inParallel(ctx, p.targets, 4, func(ctx context.Context, i int) error {
		settings := fmt.Appendf(nil, `{"url": %q, "tenant": "c%d", "topics": ["order.*", "invoice.*"]}`, r.target.url, i/endpointsEach)
		return p.call(ctx, http.MethodPut, fmt.Sprint("/v1/targets/t", i), settings)
	})
}

// enqueue needs first and count to be multiples of endpointsEach.
func (p *publisher) enqueue(ctx context.Context, first, count int) error {
	if p.plain {
		return p.sluice.enqueue(ctx, first, count)
	}
	var lines []byte
	for n := first; n < first+count; n += endpointsEach {
		lines = strconv.AppendInt(append(lines, `{"topic":"order.paid","tenant":"c`...), int64(n/endpointsEach%p.tenants), 10)
		lines = append(appendBody(append(lines, `","body":`...), n), "}\n"...)
	}
	return p.call(ctx, http.MethodPost, "/v1/events", lines)
}

// eventsScenario compares publishing with enqueueing the same jobs, each to its own endpoint.
func eventsScenario(ctx context.Context, b *bench) error {
	tenants := b.count(3334)
	for _, work := range []struct {
		name                   string
		events, batch, clients int
	}{{"One event a request", 10_000, 1, 128}, {"Batches of 300 events", 30_000, 300, 4}} {
		trial := func(name string, plain bool) trial {
			engine := func() engine { return &publisher{tenants: tenants, plain: plain} }
			return enqueueTrial(name, "", engine, "sluice.queue", endpointsEach*b.count(work.events), endpointsEach*work.batch, work.clients)
		}
		enqueued, published := work.name+", as plain jobs", work.name+", published"
		r, err := b.alternate(ctx, b.runs, trial(enqueued, true), trial(published, false))
		if err != nil {
			return err
		}
		b.rates(r, enqueued, published)
		b.atMost(work.name+": time for each job, of a plain one's", "%.2f×", r.ratio(enqueued, published, "rate"), 2)
		b.atMost(work.name+": database CPU for each job, of a plain one's", "%.2f×", r.ratio(published, enqueued, "cpu"), 2)
	}
	return nil
}
