package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

const (
	// batchPath, after a target's URL, takes arrays of jobs.
	batchPath = "/batch"
	batchJobs = 100
)

func batchesScenario(ctx context.Context, b *bench) error {
	const ours, byHand = "Sluice, max_jobs 100", "River, batching by hand"
	batched, jobs := newSluice(sluice{batched: true}), b.count(300_000)
	r, err := b.alternate(ctx, b.runs,
		drainTrial(ours, "", batched, drain{jobs: jobs}),
		drainTrial("River", "river", newRiver, drain{jobs: b.count(200_000)}),
		drainTrial(byHand, "river", func() engine { return &riverQueue{batched: true} }, drain{jobs: jobs}))
	if err != nil {
		return err
	}
	b.rates(r, ours, "River", byHand)
	b.atLeast("Sluice / River", "%.2f×", r.ratio(ours, "River", "rate"), 5)
	b.note("Sluice / River batching by hand", "%.2f×", r.ratio(ours, byHand, "rate"))
	b.atMost("Sluice: jobs sent twice", "%.0f", r.worst(ours, "repeats"), 0)
	b.note("Sluice: database CPU per job", "%.0f µs", r.median(ours, "cpu"))
	b.note("Sluice: dispatcher CPU per job", "%.0f µs", r.median(ours, "worker cpu"))
	b.note("Sluice: dispatcher's peak memory", "%.0f MB", r.worst(ours, "memory"))
	return nil
}

// serveBatch reads an array as a receiver would, with encoding/json.
func (t *target) serveBatch(r *http.Request) {
	text := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, text); err != nil {
		return // Its sender was stopped.
	}
	var jobs []struct{ Body json.RawMessage }
	if err := json.Unmarshal(text, &jobs); err != nil {
		t.damaged.Add(1)
	}
	for _, job := range jobs {
		t.count(job.Body)
	}
}

// batcher is what a user of River would write to send batches, with each job still retried by itself:
// a worker hands its body over, and waits for the request that it goes in.
type batcher chan parcel

type parcel struct {
	body []byte
	sent chan error
}

func (b batcher) push(_ context.Context, body []byte) error {
	p := parcel{body, make(chan error, 1)}
	b <- p
	return <-p.sent
}

func (b batcher) run(ctx context.Context, url string) {
	for first := range b {
		parcels := b.gather(first)
		go func() {
			array := bytes.NewBuffer(make([]byte, 0, len(parcels)*(bodySize+16)))
			for i, p := range parcels {
				array.WriteString([]string{`[{"body":`, `},{"body":`}[min(i, 1)])
				array.Write(p.body)
			}
			array.WriteString("}]")
			err := send(ctx, http.MethodPost, url, array.Bytes())
			for _, p := range parcels {
				p.sent <- err
			}
		}()
	}
}

func (b batcher) gather(first parcel) []parcel {
	parcels, enough := []parcel{first}, time.After(2*time.Millisecond)
	for len(parcels) < batchJobs {
		select {
		case p := <-b:
			parcels = append(parcels, p)
		case <-enough:
			return parcels
		}
	}
	return parcels
}
