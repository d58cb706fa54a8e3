//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// maxOrders is the most orders under way at once.
const maxOrders = 200

// produce places orders at the book's rate until enough says to stop, and returns them once all have ended.
func (r *round) produce(ctx context.Context, book *orderBook, enough func() bool) (orders []*order, err error) {
	producers, ctx := errgroup.WithContext(ctx)
	producers.SetLimit(maxOrders)
	for began := time.Now(); !enough(); {
		due := time.Duration(float64(book.jobs) / book.rate * float64(time.Second))
		if db.Sleep(ctx, due-time.Since(began)) != nil {
			break
		}
		o := book.next()
		orders = append(orders, o)
		producers.Go(func() error { return r.place(ctx, o) })
	}
	return orders, producers.Wait()
}

func (r *round) place(ctx context.Context, o *order) (err error) {
	start := r.clock.now()
	if o.sql {
		err = r.transact(ctx, o)
	} else {
		err = r.post(ctx, o)
	}
	for i := range o.jobs {
		o.jobs[i].Enqueue = check.Span{Start: start, End: r.clock.now()}
	}
	if o.jobs[0].Accepted {
		r.accepted.Add(int64(len(o.jobs)))
	}
	o.bodies = nil
	return err
}

// spec is a job as the API takes it.
type spec struct {
	Target         string            `json:"target"`
	Key            string            `json:"key,omitempty"`
	Body           json.RawMessage   `json:"body"`
	Headers        map[string]string `json:"headers"`
	Delay          float64           `json:"delay,omitempty"`
	MaxAttempts    int               `json:"max_attempts"`
	IdempotencyKey string            `json:"idempotency_key"`
}

type receipt struct {
	ID        string
	Duplicate bool
}

var jobHeaders = map[string]string{stampHeader: blankStamp}

// post sends an order to the API until it is accepted. The idempotency keys make that safe.
func (r *round) post(ctx context.Context, o *order) error {
	specs := make([]spec, len(o.jobs))
	for i, j := range o.jobs {
		specs[i] = spec{j.Target, j.Key, o.bodies[i], jobHeaders, j.Delay.Seconds(), j.MaxAttempts, strconv.Itoa(o.first + i)}
	}
	body, err := json.Marshal(specs)
	if err != nil {
		return err
	}
	single := len(specs) == 1
	if single {
		body = body[1 : len(body)-1]
	}
	status, text, err := r.call(ctx, apis, http.MethodPost, "/v1/jobs", body)
	if err != nil {
		return err
	}
	var answer struct {
		receipt
		Items []receipt
	}
	if err = json.Unmarshal(text, &answer); single {
		answer.Items = []receipt{answer.receipt}
	}
	if err != nil || status != http.StatusAccepted || len(answer.Items) != len(specs) {
		return fmt.Errorf("enqueueing %d jobs: %d %.500s", len(specs), status, text)
	}
	for i, got := range answer.Items {
		j := &o.jobs[i]
		j.ID, j.Accepted, j.Duplicate = got.ID, true, got.Duplicate
	}
	return nil
}
