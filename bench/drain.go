package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/db"
)

// drain measures how fast an engine works off jobs that are already there.
type drain struct {
	engine engine
	// jobs are to arrive. Behind them wait more, and later ones are due tomorrow.
	jobs, more, later int
	snapshot          snapshot
	// within, if set, ends the run early.
	within time.Duration
}

// drainTrial makes the drain anew for each run, with an engine of its own.
func drainTrial(name, peer string, newEngine func() engine, d drain) trial {
	return trial{name, peer, func(ctx context.Context, r *rig) (figures, error) {
		d.engine = newEngine()
		return d.run(ctx, r)
	}}
}

func (d drain) prepare(ctx context.Context, r *rig) error {
	if err := r.start(ctx, d.jobs+d.more, 0, nil); err != nil {
		return err
	}
	if err := d.engine.open(ctx, r); err != nil {
		return err
	}
	if err := fill(ctx, d.engine, 0, d.jobs+d.more, fillBatch, 2); err != nil {
		return err
	}
	if s, ok := d.engine.(*sluice); ok {
		// The target counts any of these that arrives as damaged.
		s.delay = "1d"
		if err := fill(ctx, s, d.jobs+d.more, d.jobs+d.more+d.later, fillBatch, 2); err != nil {
			return err
		}
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	return r.hold(ctx, d.snapshot)
}

func (d drain) run(ctx context.Context, r *rig) (figures, error) {
	if err := d.prepare(ctx, r); err != nil {
		return nil, err
	}
	before, err := r.usage(ctx)
	if err != nil {
		return nil, err
	}
	started := clock()
	workers, err := d.engine.start(ctx)
	if err != nil {
		return nil, err
	}
	waiting := ctx
	if d.within > 0 {
		if err := r.target.await(ctx, r.bench, 1); err != nil {
			return nil, err
		}
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, d.within)
		defer cancel()
	}
	cutShort := r.target.await(waiting, r.bench, d.jobs)
	if cutShort != nil && (d.within == 0 || ctx.Err() != nil) {
		return nil, cutShort
	}
	arrived, ended := float64(r.target.arrived()), clock()
	first, last := span(r.target.arrivals)
	if cutShort != nil || d.more > 0 {
		last = ended
	}
	after, err := r.usage(ctx)
	if err != nil {
		return nil, err
	}

	f := figures{
		"rate": arrived / max(last-first, time.Microsecond).Seconds(), "ready": (first - started).Seconds(),
		"repeats": float64(r.target.repeats.Load()), "failures": after["failures"],
		"cpu": (after["cpu"] - before["cpu"]) / arrived, "wal": (after["wal"] - before["wal"]) / arrived,
	}
	for _, w := range workers {
		megabytes, err := w.peakMegabytes()
		if err != nil {
			return nil, err
		}
		cpu, err := cpuTime(w.pid)
		if err != nil {
			return nil, err
		}
		f["memory"] = max(f["memory"], megabytes)
		f["worker cpu"] += float64(cpu.Microseconds()) / arrived
		f["failures"] += float64(w.errors.Load())
	}
	if _, ok := d.engine.(*sluice); ok {
		return f, d.checkSluice(ctx, r, f)
	}
	return f, nil
}

// checkSluice makes sure that every job is accounted for, and that each finished one has its attempt on record.
func (d drain) checkSluice(ctx context.Context, r *rig, f figures) error {
	for deadline := clock() + stallLimit; ; {
		var finished, attempts, waiting int
		err := r.db.QueryRow(ctx, `select (select count(*) from sluice.finished where state = 'succeeded'),
			(select count(*) from sluice.all_attempts), (select count(*) from sluice.queue)`).Scan(&finished, &attempts, &waiting)
		switch {
		case err != nil:
			return err
		case finished+waiting != d.jobs+d.more+d.later || attempts != finished || clock() > deadline:
			return fmt.Errorf("%d jobs succeeded, with %d attempts, and %d wait", finished, attempts, waiting)
		case finished >= d.jobs || d.within > 0:
			size, err := r.number(ctx, `select sum(pg_total_relation_size(t))::float8
				from unnest('{sluice.jobs,sluice.attempts,sluice.finished}'::regclass[]) t`)
			f["disk"] = size / float64(finished+waiting)
			return err
		}
		if err := db.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// usage is the database's processor time in microseconds, its WAL in bytes, and its failed transactions, so far.
func (r *rig) usage(ctx context.Context) (figures, error) {
	cpu, err := cpuTime(r.postgres)
	if err != nil {
		return nil, err
	}
	var wal, failures float64
	err = r.db.QueryRow(ctx, `select pg_current_wal_insert_lsn() - '0/0', xact_rollback + deadlocks
		from pg_stat_database where datname = current_database()`).Scan(&wal, &failures)
	return figures{"cpu": float64(cpu.Microseconds()), "wal": wal, "failures": failures}, err
}

// costPerJob is the database's processor time and WAL during work, for each of this many jobs.
func (r *rig) costPerJob(ctx context.Context, jobs int, work func() error) (figures, error) {
	before, err := r.usage(ctx)
	if err != nil {
		return nil, err
	}
	if err := work(); err != nil {
		return nil, err
	}
	after, err := r.usage(ctx)
	return figures{"cpu": (after["cpu"] - before["cpu"]) / float64(jobs), "wal": (after["wal"] - before["wal"]) / float64(jobs)}, err
}
