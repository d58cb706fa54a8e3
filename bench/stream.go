package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
)

// stream enqueues at a steady rate, whether or not the engine keeps up.
type stream struct {
	engine      engine
	rate, batch int
	length      time.Duration
	// work is how long the target takes over each job.
	work     time.Duration
	snapshot snapshot
	// report, if set, is how long each of three staggered queries runs, again and again.
	report time.Duration
	// settings are more of PostgreSQL's.
	settings map[string]string

	worker *child
	// sent has the clock just before each job's enqueue call.
	sent     []time.Duration
	accepted atomic.Int64
	samples  []sample
}

// samplesPerRun divides a stream into fifths and fifteenths alike.
const samplesPerRun = 60

// sample describes the time since the one before.
type sample struct {
	minute float64
	// backlog is the most jobs that were accepted and had not arrived.
	backlog float64
	// claims has all of them so far.
	claims histogram
}

func (s *stream) jobs() int { return int(s.length.Seconds()*float64(s.rate)) / s.batch * s.batch }

// prepare starts the engine. The target expects extra jobs beyond the stream's.
func (s *stream) prepare(ctx context.Context, r *rig, extra int) error {
	s.sent = make([]time.Duration, s.jobs()+extra)
	if err := r.start(ctx, len(s.sent), s.work, s.settings); err != nil {
		return err
	}
	if err := s.engine.open(ctx, r); err != nil {
		return err
	}
	workers, err := s.engine.start(ctx)
	if err != nil {
		return err
	}
	s.worker = workers[0]
	return r.hold(ctx, s.snapshot)
}

// flow runs the stream. Then it ends any reports, and waits for the jobs that are still to arrive.
func (s *stream) flow(ctx context.Context, r *rig) (figures, error) {
	reporting, stopReports := context.WithCancel(ctx)
	defer stopReports()
	var reports errgroup.Group
	if s.report > 0 {
		for i := range 3 {
			// Not from the pool, where it would wait behind a peer's enqueues.
			conn, err := pgx.Connect(ctx, r.url)
			if err != nil {
				return nil, err
			}
			reports.Go(func() error { return s.runReports(reporting, conn, time.Duration(i)*s.report/3) })
		}
	}

	start := clock()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.produce(running, start) })
	group.Go(func() error { return s.watch(running, r, start) })
	err := group.Wait()
	f := figures{"offered": float64(s.jobs()) / (clock() - start).Seconds(), "left": float64(s.jobs() - r.target.arrived())}
	stopReports()
	if err = errors.Join(err, reports.Wait()); err != nil {
		return nil, err
	}
	for _, sample := range s.samples {
		f["backlog"] = max(f["backlog"], sample.backlog)
	}
	return f, r.target.await(ctx, r.bench, s.jobs())
}

func (s *stream) produce(ctx context.Context, start time.Duration) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(s.rate / s.batch) // At most a second's worth of calls are open.
	for n := 0; n < s.jobs() && ctx.Err() == nil; n += s.batch {
		time.Sleep(start + time.Duration(n)*time.Second/time.Duration(s.rate) - clock())
		calls.Go(func() error {
			s.sent[n] = clock()
			err := s.engine.enqueue(ctx, n, s.batch)
			s.accepted.Add(int64(s.batch))
			return err
		})
	}
	return calls.Wait()
}

func (s *stream) watch(ctx context.Context, r *rig, start time.Duration) error {
	for i := range samplesPerRun {
		var next sample
		for end := start + time.Duration(i+1)*s.length/samplesPerRun; clock() < end; {
			if err := db.Sleep(ctx, min(50*time.Millisecond, end-clock())); err != nil {
				return err
			}
			next.backlog = max(next.backlog, float64(int(s.accepted.Load())-r.target.arrived()))
		}
		var err error
		if next.claims, err = s.worker.transactions(ctx, "claim"); err != nil {
			return err
		}
		next.minute = (clock() - start).Minutes()
		s.samples = append(s.samples, next)
		if err := s.checkReports(ctx, r, clock()-start); err != nil {
			return err
		}
		if i%6 == 5 {
			r.say("  minute %.1f: backlog %.0f, median claim %.2f ms", next.minute, next.backlog, s.claim(i-5, i+1))
		}
	}
	return nil
}

// claim is the median claim over the samples from first up to end.
func (s *stream) claim(first, end int) float64 {
	if first == 0 {
		return s.samples[end-1].claims.quantile(0.5)
	}
	return s.samples[end-1].claims.since(s.samples[first-1].claims).quantile(0.5)
}

// runReports holds a snapshot as a long query would, but leaves the processors to the queue.
// The server repeats it, so that no pause of this process leaves a gap. Each commit lets the snapshot go.
func (s *stream) runReports(ctx context.Context, conn *pgx.Conn, offset time.Duration) error {
	defer conn.Close(ctx)
	err := db.Sleep(ctx, offset)
	if err == nil {
		_, err = conn.Exec(ctx, fmt.Sprintf(`/* report */ do $$ begin loop
			perform pg_sleep(%f) from (select count(*) from pg_class) c;
			commit;
		end loop; end $$`, s.report.Seconds()))
	}
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *stream) checkReports(ctx context.Context, r *rig, elapsed time.Duration) error {
	if s.report == 0 || elapsed < s.report {
		return nil
	}
	// One of the three may be between two runs.
	held, err := r.number(ctx, "select count(backend_xmin)::float8 from pg_stat_activity where query like '/* report */%'")
	if err == nil && int(held) < r.count(2) {
		return fmt.Errorf("only %v reports hold a snapshot", held)
	}
	return err
}

// delays returns the milliseconds from enqueue to arrival of the jobs from first up to end.
func (s *stream) delays(t *target, first, end int) (delays []float64) {
	for n := first; n < end; n++ {
		delays = append(delays, 1000*(time.Duration(t.arrivals[n].Load())-s.sent[n]).Seconds())
	}
	return delays
}

// trial runs the stream. Its figures have the median claim of the first and the last of this many parts, and of the worst.
func (s *stream) trial(name, peer string, parts int) trial {
	return trial{name, peer, func(ctx context.Context, r *rig) (figures, error) {
		if err := s.prepare(ctx, r, 0); err != nil {
			return nil, err
		}
		f, err := s.flow(ctx, r)
		if err != nil {
			return nil, err
		}
		part := samplesPerRun / parts
		f["first claim"], f["last claim"] = s.claim(0, part), s.claim(samplesPerRun-part, samplesPerRun)
		for i := 0; i < samplesPerRun; i += part {
			if claim := s.claim(i, i+part); !math.IsNaN(claim) {
				f["worst claim"] = max(f["worst claim"], claim)
			}
		}
		return f, nil
	}}
}
