package main

import (
	"context"
	"time"
)

func keysScenario(ctx context.Context, b *bench) error {
	jobs, keys := b.count(200_000), b.count(100_000)
	keyed := func(limits string) func() engine {
		return newSluice(sluice{limits: limits, key: func(job int) int { return job % keys }})
	}
	limited := keyed(`"per_key": {"concurrency": 2}`)
	trials := []trial{
		drainTrial("No keys", "", newSluice(sluice{}), drain{jobs: jobs}),
		drainTrial("100,000 keys", "", limited, drain{jobs: jobs}),
		drainTrial("100,000 keys, old snapshot", "", limited, drain{jobs: jobs, snapshot: reader}),
		drainTrial("100,000 ordered keys", "", keyed(`"per_key": {"ordered": true}`), drain{jobs: jobs}),
	}
	r, err := b.alternate(ctx, b.runs, trials...)
	if err != nil {
		return err
	}
	b.rates(r, "No keys")
	ofPlain := func(t trial) float64 { return 100 * r.median(t.name, "rate") / r.median("No keys", "rate") }
	for _, t := range trials[1:3] {
		b.atLeast(t.name+": of that rate", "%.0f%%", ofPlain(t), 70)
		b.atMost(t.name+": dispatcher's peak memory", "%.0f MB", r.worst(t.name, "memory"), 200)
	}
	b.atMost(trials[1].name+": start to first delivery", "%.2f s", r.worst(trials[1].name, "ready"), 0.3)
	b.note(trials[3].name+": of that rate", "%.0f%%", ofPlain(trials[3]))

	if r, err = b.alternate(ctx, 1, trial{"Turns", "", measureTurns}); err != nil {
		return err
	}
	b.note("A new key beside 1,000,000 jobs: slot turnovers, median", "%.1f", r.median("Turns", "median"))
	b.note("A new key beside 1,000,000 jobs: slot turnovers, most", "%.1f", r.median("Turns", "most"))
	return nil
}

// measureTurns enqueues single jobs, each with a key of its own, behind one key's backlog.
// It counts the requests between each one's 202 and its arrival.
func measureTurns(ctx context.Context, r *rig) (figures, error) {
	const slots, work = 12, 50 * time.Millisecond
	backlog, singles := r.count(1_000_000), max(2, r.count(50))
	e := &sluice{dispatchers: 3, concurrency: slots, key: func(job int) int { return max(0, job-backlog+1) }}
	if err := r.fillAndStart(ctx, e, backlog, singles, work); err != nil {
		return nil, err
	}
	var turnovers []float64
	for job := backlog; job < backlog+singles; job++ {
		if err := r.target.await(ctx, r.bench, r.target.arrived()+5*slots); err != nil {
			return nil, err
		}
		if err := e.enqueue(ctx, job, 1); err != nil {
			return nil, err
		}
		accepted := int64(clock())
		for r.target.arrivals[job].Load() == 0 {
			if err := r.target.await(ctx, r.bench, r.target.arrived()+1); err != nil {
				return nil, err
			}
		}
		passed, arrived := 0, r.target.arrivals[job].Load()
		// The backlog goes in order, so only its front can have arrived.
		for i := range min(backlog, 2*r.target.arrived()+2*fillBatch) {
			if at := r.target.arrivals[i].Load(); at > accepted && at < arrived {
				passed++
			}
		}
		turnovers = append(turnovers, float64(passed)/slots)
	}
	return figures{"median": quantile(turnovers, 0.5), "most": quantile(turnovers, 1)}, nil
}
