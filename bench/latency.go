package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/db"
)

var (
	transactionKinds = []string{"enqueue", "claim", "outcome"}
	medianBars       = map[string]float64{"enqueue": 1, "claim": 0.4, "outcome": 1}
)

func latencyScenario(ctx context.Context, b *bench) error {
	r, err := b.alternate(ctx, b.runs, trial{"Sluice", "", measureLatency})
	if err != nil {
		return err
	}
	for _, kind := range transactionKinds {
		b.atMost("The "+kind+" transaction, median", milliseconds, r.median("Sluice", kind), medianBars[kind])
		b.atMost("The "+kind+" transaction, p99", milliseconds, r.median("Sluice", kind+" p99"), 3)
	}
	b.atMost("Enqueue to arrival, median", milliseconds, r.median("Sluice", "delay"), 5)
	b.atMost("Enqueue to arrival, p99", milliseconds, r.median("Sluice", "delay p99"), 25)
	b.atMost("From idle by HTTP, median", milliseconds, r.median("Sluice", "idle HTTP"), 10)
	b.atMost("From idle by SQL, median", milliseconds, r.median("Sluice", "idle SQL"), 15)
	return nil
}

func measureLatency(ctx context.Context, r *rig) (figures, error) {
	e, singles := new(sluice), r.count(41)
	s := &stream{engine: e, rate: 800, batch: 1, length: r.duration(20 * time.Second)}
	if err := s.prepare(ctx, r, 2*singles); err != nil {
		return nil, err
	}
	f, err := s.flow(ctx, r)
	if err != nil {
		return nil, err
	}
	delays := s.delays(r.target, 0, s.jobs())
	f["delay"], f["delay p99"] = quantile(delays, 0.5), quantile(delays, 0.99)
	for i, process := range []*child{e.api, s.worker, s.worker} {
		kind := transactionKinds[i]
		h, err := process.transactions(ctx, kind)
		if err != nil {
			return nil, err
		}
		f[kind], f[kind+" p99"] = h.quantile(0.5), h.quantile(0.99)
	}

	n := s.jobs()
	for way, enqueue := range map[string]func(context.Context, int) error{
		"idle HTTP": func(ctx context.Context, n int) error { return e.enqueue(ctx, n, 1) },
		"idle SQL":  e.enqueueBySQL,
	} {
		for range singles {
			// Long enough for the polls to be at their slowest, and out of step with them.
			if err := db.Sleep(ctx, 300*time.Millisecond+rand.N(200*time.Millisecond)); err != nil {
				return nil, err
			}
			s.sent[n] = clock()
			if err := enqueue(ctx, n); err != nil {
				return nil, err
			}
			n++
			if err := r.target.await(ctx, r.bench, n); err != nil {
				return nil, err
			}
		}
		f[way] = quantile(s.delays(r.target, n-singles, n), 0.5)
	}
	return f, nil
}
