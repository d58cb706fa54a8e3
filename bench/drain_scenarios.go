package main

import (
	"context"
	"time"
)

func newSluice(s sluice) func() engine {
	return func() engine { return new(s) }
}

func newRiver() engine { return new(riverQueue) }

const perSecond = "%.0f jobs/s"

func drainScenario(ctx context.Context, b *bench) error {
	d := drain{jobs: b.count(200_000)}
	r, err := b.alternate(ctx, b.runs,
		drainTrial("Sluice", "", newSluice(sluice{}), d),
		drainTrial("River", "river", newRiver, d),
		drainTrial("DBOS", "dbos", func() engine { return new(dbosQueue) }, d),
		drainTrial("No queue", "direct", func() engine { return new(direct) }, d))
	if err != nil {
		return err
	}
	bars := b.rates(r, "No queue", "Sluice", "River", "DBOS")
	ours := r.median("Sluice", "rate")
	b.atLeast("Sluice / River", "%.2f×", ours/r.median("River", "rate"), 2.5)
	b.atLeast("Sluice / DBOS", "%.2f×", ours/r.median("DBOS", "rate"), 6)
	b.atLeast("Sluice / no queue", "%.0f%%", 100*ours/r.median("No queue", "rate"), 60)
	b.atMost("Sluice: jobs sent twice", "%.0f", r.worst("Sluice", "repeats"), 0)
	b.note("Sluice: database CPU per job", "%.0f µs", r.median("Sluice", "cpu"))
	b.note("Sluice: dispatcher CPU per job", "%.0f µs", r.median("Sluice", "worker cpu"))
	b.note("Sluice: WAL per job", "%.0f bytes", r.median("Sluice", "wal"))
	b.note("Sluice: disk per finished job", "%.0f bytes", r.median("Sluice", "disk"))
	return b.plotBars("drain.svg", "Draining 200,000 jobs (jobs/s)", bars)
}

// rates notes the rate of each trial that was run, and returns them for a plot.
func (b *bench) rates(r results, trials ...string) (bars []bar) {
	for _, name := range trials {
		if len(r[name]) > 0 {
			b.note(name, perSecond, r.median(name, "rate"))
			bars = append(bars, bar{name, r.median(name, "rate")})
		}
	}
	return bars
}

func snapshotScenario(ctx context.Context, b *bench) error {
	jobs := b.count(300_000)
	r, err := b.alternate(ctx, b.runs,
		drainTrial("Sluice, no snapshot", "", newSluice(sluice{}), drain{jobs: jobs}),
		drainTrial("Sluice, reader", "", newSluice(sluice{}), drain{jobs: jobs, snapshot: reader}),
		drainTrial("River, reader", "river", newRiver, drain{jobs: jobs, snapshot: reader}),
		drainTrial("Sluice, writer", "", newSluice(sluice{}), drain{jobs: jobs, snapshot: writer}),
		drainTrial("River, writer", "river", newRiver, drain{jobs: jobs, snapshot: writer}))
	if err != nil {
		return err
	}
	bars := b.rates(r, "Sluice, no snapshot", "Sluice, reader", "Sluice, writer", "River, reader", "River, writer")
	for _, kind := range []string{"reader", "writer"} {
		ours := r.median("Sluice, "+kind, "rate")
		b.atLeast("Under a "+kind+": Sluice / its free rate", "%.0f%%", 100*ours/r.median("Sluice, no snapshot", "rate"), 90)
		b.atLeast("Under a "+kind+": Sluice / River", "%.2f×", ours/r.median("River, "+kind, "rate"), 3)
	}
	return b.plotBars("snapshot.svg", "Draining 300,000 jobs beside an open transaction (jobs/s)", bars)
}

func fleetScenario(ctx context.Context, b *bench) error {
	d := drain{jobs: b.count(200_000)}
	r, err := b.alternate(ctx, b.runs,
		drainTrial("1 dispatcher", "", newSluice(sluice{concurrency: 256}), d),
		drainTrial("4 dispatchers", "", newSluice(sluice{concurrency: 256, dispatchers: 4}), d),
		drainTrial("16 dispatchers", "", newSluice(sluice{concurrency: 256, dispatchers: 16}), d),
		drainTrial("16 dispatchers, each with a share", "", newSluice(sluice{concurrency: 1024, dispatchers: 16}), d))
	if err != nil {
		return err
	}
	b.rates(r, "1 dispatcher", "4 dispatchers", "16 dispatchers", "16 dispatchers, each with a share")
	b.atLeast("16 / 1", "%.0f%%", 100*r.median("16 dispatchers", "rate")/r.median("1 dispatcher", "rate"), 80)
	worst := func(figure string) float64 {
		return max(r.worst("16 dispatchers", figure), r.worst("16 dispatchers, each with a share", figure))
	}
	b.atMost("16: failed transactions and logged errors", "%.0f", worst("failures"), 0)
	b.atMost("16: jobs sent twice", "%.0f", worst("repeats"), 0)
	return nil
}

func scaleScenario(ctx context.Context, b *bench) error {
	jobs := b.count(200_000)
	trials := []trial{
		drainTrial("Base", "", newSluice(sluice{}), drain{jobs: jobs}),
		drainTrial("2,000,000 waiting", "", newSluice(sluice{}), drain{jobs: jobs, more: 9 * jobs}),
		drainTrial("2,000,000 due tomorrow", "", newSluice(sluice{}), drain{jobs: jobs, later: 10 * jobs}),
		drainTrial("10,000 targets", "", newSluice(sluice{targets: b.count(10_000)}), drain{jobs: jobs}),
	}
	r, err := b.alternate(ctx, b.runs, trials...)
	if err != nil {
		return err
	}
	b.rates(r, "Base")
	for _, t := range trials[1:] {
		b.atLeast(t.name+": of the base rate", "%.0f%%", 100*r.median(t.name, "rate")/r.median("Base", "rate"), 80)
		b.atMost(t.name+": dispatcher's peak memory", "%.0f MB", r.worst(t.name, "memory"), 200)
		b.atMost(t.name+": start to first delivery", "%.2f s", r.worst(t.name, "ready"), 5)
	}
	return nil
}

func ladderScenario(ctx context.Context, b *bench) error {
	var trials []trial
	var names []string
	add := func(name, peer string, newEngine func() engine) {
		d := drain{jobs: b.count(200_000), within: b.duration(10 * time.Second)}
		trials = append(trials, drainTrial(name, peer, newEngine, d))
		d.snapshot = reader
		trials = append(trials, drainTrial(name+", old snapshot", peer, newEngine, d))
		names = append(names, name, name+", old snapshot")
	}
	for i, s := range ladder {
		add(s.name, "textbook", func() engine { return &textbook{step: i} })
	}
	add("Sluice", "", newSluice(sluice{}))
	r, err := b.alternate(ctx, b.runs, trials...)
	if err != nil {
		return err
	}
	return b.plotBars("ladder.svg", "The first 10 s of draining 200,000 jobs (jobs/s)", b.rates(r, names...))
}
