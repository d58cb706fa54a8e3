package main

import (
	"context"
	"fmt"
	"time"
)

// enqueueTrial measures how fast clients can enqueue jobs, with no worker running. table must hold them afterwards.
func enqueueTrial(name, peer string, newEngine func() engine, table string, jobs, batch, clients int) trial {
	return trial{name, peer, func(ctx context.Context, r *rig) (figures, error) {
		e := newEngine()
		if err := r.start(ctx, 0, 0, nil); err != nil {
			return nil, err
		}
		if err := e.open(ctx, r); err != nil {
			return nil, err
		}
		f, err := r.measureFill(ctx, e, 0, jobs, batch, clients)
		if err != nil {
			return nil, err
		}
		stored, err := r.number(ctx, "select count(*)::float8 from "+table)
		if err == nil && int(stored) != jobs {
			err = fmt.Errorf("%.0f of %d jobs were stored", stored, jobs)
		}
		return f, err
	}}
}

// measureFill is fill that returns its rate, and the database's cost per job.
func (r *rig) measureFill(ctx context.Context, e engine, first, end, batch, clients int) (figures, error) {
	var took time.Duration
	f, err := r.costPerJob(ctx, end-first, func() error {
		start := clock()
		err := fill(ctx, e, first, end, batch, clients)
		took = clock() - start
		return err
	})
	if err != nil {
		return nil, err
	}
	f["rate"] = float64(end-first) / took.Seconds()
	return f, nil
}

func enqueueScenario(ctx context.Context, b *bench) error {
	const (
		single, riverSingle = "Sluice, single jobs", "River's Insert behind echo"
		batch, riverBatch   = "Sluice, batches by HTTP", "River's InsertManyFast, called directly"
	)
	singles, batched := b.count(30_000), b.count(300_000)
	r, err := b.alternate(ctx, b.runs,
		enqueueTrial(single, "", newSluice(sluice{}), "sluice.queue", singles, 1, 128),
		enqueueTrial(riverSingle, "river", func() engine { return new(riverAPI) }, "river_job", singles, 1, 128),
		enqueueTrial(batch, "", newSluice(sluice{}), "sluice.queue", batched, 1000, 4),
		enqueueTrial(riverBatch, "river", newRiver, "river_job", batched, 1000, 4))
	if err != nil {
		return err
	}
	b.rates(r, single, riverSingle, batch, riverBatch)
	b.atLeast("Single jobs: Sluice / River", "%.2f×", r.median(single, "rate")/r.median(riverSingle, "rate"), 2)
	b.atLeast("Batches: Sluice / River", "%.2f×", r.median(batch, "rate")/r.median(riverBatch, "rate"), 1.5)
	b.note("Sluice, batches: database CPU per job", "%.0f µs", r.median(batch, "cpu"))
	b.note("Sluice, batches: WAL per job", "%.0f bytes", r.median(batch, "wal"))
	b.note("Sluice, single jobs: database CPU per job", "%.0f µs", r.median(single, "cpu"))
	return nil
}
