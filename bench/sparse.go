package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
)

// The first of the waves meets targets that the dispatcher doesn't know.
const waves = 4

func sparseScenario(ctx context.Context, b *bench) error {
	const one, many = "One target", "10,000 targets"
	jobs := b.count(10_000)
	r, err := b.alternate(ctx, b.runs, wavesTrial(one, 1, jobs), wavesTrial(many, jobs, jobs))
	if err != nil {
		return err
	}
	b.note(one, perSecond, r.median(one, "again"))
	b.atLeast(many+" that had a job in the last minute: of that rate", "%.0f%%", 100*r.ratio(many, one, "again"), 50)
	b.atLeast(many+" that the dispatcher doesn't know: of that rate", "%.0f%%", 100*r.median(many, "first")/r.median(one, "again"), 50)
	return nil
}

// wavesTrial commits waves of jobs to a dispatcher that is idle, and times each from its commit to its last arrival.
func wavesTrial(name string, targets, jobs int) trial {
	return trial{name, "", func(ctx context.Context, r *rig) (figures, error) {
		if err := r.fillAndStart(ctx, &sluice{targets: targets}, 0, waves*jobs, 0); err != nil {
			return nil, err
		}
		rates := make([]float64, waves)
		for i := range rates {
			if err := db.Sleep(ctx, r.duration(2*time.Second)); err != nil {
				return nil, err
			}
			committed, err := r.commitWave(ctx, targets, i*jobs, jobs)
			if err != nil {
				return nil, err
			}
			if err := r.target.await(ctx, r.bench, (i+1)*jobs); err != nil {
				return nil, err
			}
			_, last := span(r.target.arrivals)
			rates[i] = float64(jobs) / (last - committed).Seconds()
		}
		return figures{"first": rates[0], "again": quantile(rates[1:], 0.5)}, nil
	}}
}

// commitWave enqueues jobs in one transaction, for each target in turn, and returns the clock just before its commit.
func (r *rig) commitWave(ctx context.Context, targets, first, count int) (at time.Duration, err error) {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = string(appendBody(nil, first+i))
	}
	err = pgx.BeginFunc(ctx, r.db, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "select count(sluice.enqueue('t' || n % $1, body)) from unnest($2::text[]) with ordinality job (body, n)",
			targets, bodies)
		at = clock()
		return err
	})
	return at, err
}
