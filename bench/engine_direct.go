package main

import "context"

// direct makes the same requests with no queue at all. No engine can be faster.
type direct struct{ rig *rig }

func (d *direct) open(_ context.Context, r *rig) error {
	d.rig = r
	return nil
}

func (*direct) enqueue(context.Context, int, int) error { return nil }

func (d *direct) start(ctx context.Context) ([]*child, error) {
	return d.rig.spawnWorker(ctx, worker{Kind: "direct", Jobs: len(d.rig.target.arrivals)})
}

func startDirect(ctx context.Context, w *worker) error { //nolint:unparam // The signature of workers.
	go func() {
		err := inParallel(ctx, w.Jobs, tuning("DIRECT_WORKERS", 64), func(ctx context.Context, n int) error {
			return w.push(ctx, appendBody(make([]byte, 0, bodySize), n))
		})
		if err != nil {
			w.log.Error("a request failed", "error", err)
		}
	}()
	return nil
}
