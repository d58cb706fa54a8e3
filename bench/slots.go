package main

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/db"
)

func slotsScenario(ctx context.Context, b *bench) error {
	r, err := b.alternate(ctx, b.runs, trial{"Sluice", "", measureSlots})
	if err != nil {
		return err
	}
	b.atLeast("Slots in use, mean", "%.0f%%", r.median("Sluice", "mean"), 90)
	b.atMost("Slots in use, most", "%.0f%%", r.worst("Sluice", "most"), 100)
	return nil
}

// measureSlots samples the open requests at the target, from the second round of jobs until the last has started.
func measureSlots(ctx context.Context, r *rig) (figures, error) {
	slots, rounds := r.count(5000), max(3, r.count(12))
	e := &sluice{dispatchers: 4, concurrency: slots}
	if err := r.fillAndStart(ctx, e, slots*rounds, 0, r.duration(time.Second)); err != nil {
		return nil, err
	}
	if err := r.target.await(ctx, r.bench, slots); err != nil {
		return nil, err
	}
	f, samples := figures{}, 0.0
	for deadline := clock() + stallLimit; r.target.arrived() < slots*rounds && clock() < deadline; samples++ {
		used := 100 * float64(r.target.open.Load()) / float64(slots)
		f["mean"], f["most"] = f["mean"]+used, max(f["most"], used)
		if err := db.Sleep(ctx, 5*time.Millisecond); err != nil {
			return nil, err
		}
	}
	f["mean"] /= samples
	return f, r.target.await(ctx, r.bench, slots*rounds)
}
