package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
)

// timeScenario shows that expiry and debounce leave the claim flat under an old snapshot, and what waiters and priority_scope cost.
func timeScenario(ctx context.Context, b *bench) error {
	expiring, length, waiters := b.count(1_000_000), b.duration(2*time.Minute), b.count(5000)
	d := drain{jobs: b.count(100_000)}
	r, err := b.alternate(ctx, 1,
		trial{"expiry", "", func(ctx context.Context, r *rig) (figures, error) { return r.expire(ctx, expiring) }},
		trial{"debounce", "", func(ctx context.Context, r *rig) (figures, error) { return r.debounce(ctx, length) }},
		trial{"waiters", "", func(ctx context.Context, r *rig) (figures, error) { return r.await(ctx, waiters) }},
		drainTrial("key", "", newSluice(sluice{}), d),
		drainTrial("target", "", newSluice(sluice{limits: `"priority_scope": "target"`}), d))
	if err != nil {
		return err
	}
	b.note("1,000,000 jobs expire: rate", perSecond, r.median("expiry", "rate"))
	b.note("Median claim before", "%.2f ms", r.median("expiry", "before"))
	b.atMost("Median claim afterwards / before", "%.2f×", r.median("expiry", "after")/r.median("expiry", "before"), 1.25)
	b.note("Pages for each claim, before", "%.0f", r.median("expiry", "pages before"))
	b.note("Pages for each claim, afterwards", "%.0f", r.median("expiry", "pages after"))
	b.note("1,000 debounced jobs/s on one key: jobs sent", "%.0f", r.median("debounce", "sent"))
	b.note("Most that were not yet replaced", "%.0f jobs", r.median("debounce", "behind"))
	b.note("Median claim, first fifth", "%.2f ms", r.median("debounce", "first"))
	b.atMost("Median claim, last fifth / first", "%.2f×", r.median("debounce", "last")/r.median("debounce", "first"), 1.25)
	b.atMost("Database CPU per job, last fifth / first", "%.2f×", r.median("debounce", "last cpu")/r.median("debounce", "first cpu"), 1.25)
	b.note("5 waiters: database's CPU, of one core", "%.1f%%", r.median("waiters", "few"))
	b.note("5,000 waiters: database's CPU, of one core", "%.1f%%", r.median("waiters", "many"))
	b.note("5,000 waiters: from a bulk cancel to the last answer", "%.1f s", r.median("waiters", "answered"))
	b.note("Drain with priority_scope target: of the usual rate", "%.0f%%", 100*r.ratio("target", "key", "rate"))
	return nil
}

// expire has plain jobs flow before and after a backlog expires, on one target and under one old snapshot.
func (r *rig) expire(ctx context.Context, jobs int) (figures, error) {
	e := &sluice{}
	counted := map[string]string{"shared_preload_libraries": "pg_stat_statements"}
	s := &stream{engine: e, rate: 800, batch: 1, length: r.duration(10 * time.Second), snapshot: reader, settings: counted}
	if err := s.prepare(ctx, r, s.jobs()); err != nil {
		return nil, err
	}
	pages, err := r.claimPages(ctx, func() error {
		_, err := s.flow(ctx, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	f := figures{"before": s.claim(0, samplesPerRun), "pages before": pages}

	if err := e.call(ctx, http.MethodPost, "/v1/targets/t0/pause", nil); err != nil {
		return nil, err
	}
	// They are all stored before the first expires.
	at := time.Now().Add(time.Second + time.Duration(jobs)*40*time.Microsecond)
	stale := *e
	stale.members = fmt.Sprintf(`"expires_at":%q`, at.Format(time.RFC3339Nano))
	if err := fill(ctx, &stale, 0, jobs, fillBatch, 2); err != nil {
		return nil, err
	}
	began := time.Now()
	for left := 1.0; left > 0; {
		err := db.Sleep(ctx, 100*time.Millisecond)
		if err == nil {
			// From the end, where it passes no dead entry until the last look.
			left, err = r.number(ctx, "select count(*)::float8 from (select from sluice.queue order by job_id desc limit 1) last")
		}
		if err != nil {
			return nil, err
		}
	}
	if at.After(began) {
		began = at
	}
	f["rate"] = float64(jobs) / time.Since(began).Seconds()
	if err := r.awaitNumber(ctx, jobs, "select count(*)::float8 from sluice.finished where error = 'expired'"); err != nil {
		return nil, err
	}

	if err := e.call(ctx, http.MethodPost, "/v1/targets/t0/resume", nil); err != nil {
		return nil, err
	}
	// The vacuums that so many rows set off would take one of the two cores.
	if err := r.awaitNumber(ctx, 0, "select count(*)::float8 from pg_stat_progress_vacuum"); err != nil {
		return nil, err
	}
	earlier, err := s.worker.transactions(ctx, "claim")
	if err != nil {
		return nil, err
	}
	s.engine = offset{e, s.jobs()}
	if f["pages after"], err = r.claimPages(ctx, func() error { return s.produce(ctx, clock()) }); err != nil {
		return nil, err
	}
	if err := r.target.await(ctx, r.bench, 2*s.jobs()); err != nil {
		return nil, err
	}
	claims, err := s.worker.transactions(ctx, "claim")
	f["after"] = claims.since(earlier).quantile(0.5)
	return f, err
}

// claimPages returns the mean of the pages that a claim reads during work.
func (r *rig) claimPages(ctx context.Context, work func() error) (float64, error) {
	if err := r.execute(ctx, "create extension if not exists pg_stat_statements", "select pg_stat_statements_reset()"); err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	return r.number(ctx, `select sum(shared_blks_hit + shared_blks_read)::float8 / max(calls) from pg_stat_statements
		where query like '%generate_series(%first_range, %last_range)%' and query not like '%ready_room%'`)
}

// offset numbers an engine's jobs from first.
type offset struct {
	*sluice
	first int
}

func (o offset) enqueue(ctx context.Context, first, count int) error {
	return o.sluice.enqueue(ctx, o.first+first, count)
}

// debounce streams single jobs of one key beside an open writer, and a few plain ones, whose claims are what is timed.
func (r *rig) debounce(ctx context.Context, length time.Duration) (figures, error) {
	e := &sluice{}
	plain := &stream{engine: e, rate: 100, batch: 1, length: length, snapshot: writer}
	hot := &stream{rate: 1000, batch: 1, length: length}
	if err := plain.prepare(ctx, r, hot.jobs()); err != nil {
		return nil, err
	}
	debounced := *e
	debounced.members = `"debounce_key":"hot","delay":"1s","debounce_max":"5s"`
	hot.engine, hot.sent = offset{&debounced, plain.jobs()}, make([]time.Duration, hot.jobs())

	f, start := figures{}, clock()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return plain.produce(running, start) })
	group.Go(func() error { return hot.produce(running, start) })
	group.Go(func() error { return plain.watch(running, r, start) })
	group.Go(func() error {
		for fifth := range 5 {
			cost, err := r.costPerJob(running, hot.jobs()/5, func() error { return db.Sleep(running, length/5) })
			if err != nil {
				return err
			}
			f[map[int]string{0: "first cpu", 4: "last cpu"}[fifth]] = cost["cpu"]
			const newest = "select count(*)::float8 from sluice.queue where job_id > (select max(id) - 20000 from sluice.jobs)"
			behind, err := r.number(running, newest)
			if err != nil {
				return err
			}
			f["behind"] = max(f["behind"], behind)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := r.awaitNumber(ctx, plain.jobs()+hot.jobs(), "select count(*)::float8 from sluice.finished"); err != nil {
		return nil, err
	}
	f["first"], f["last"] = plain.claim(0, samplesPerRun/5), plain.claim(samplesPerRun*4/5, samplesPerRun)
	f["sent"] = float64(r.target.arrived() - plain.jobs())
	return f, nil
}

// await has a few requests wait for their jobs, and then many, in a queue that is otherwise idle.
func (r *rig) await(ctx context.Context, many int) (figures, error) {
	e := &sluice{}
	if err := r.start(ctx, 0, 0, nil); err != nil {
		return nil, err
	}
	if err := e.open(ctx, r); err != nil {
		return nil, err
	}
	var waiting errgroup.Group
	f, joined := figures{}, 0
	for _, step := range []struct {
		name    string
		waiters int
	}{{"few", min(5, many)}, {"many", many}} {
		for ; joined < step.waiters; joined++ {
			waiting.Go(func() error { return e.call(ctx, http.MethodPost, "/v1/jobs?wait=5m", []byte(`{"target": "t0"}`)) })
			time.Sleep(500 * time.Microsecond)
		}
		if err := r.awaitNumber(ctx, joined, "select count(*)::float8 from sluice.jobs"); err != nil {
			return nil, err
		}
		span := r.duration(10 * time.Second)
		time.Sleep(span / 5)
		cost, err := r.costPerJob(ctx, 1, func() error { return db.Sleep(ctx, span) })
		if err != nil {
			return nil, err
		}
		f[step.name] = 100 * cost["cpu"] / float64(span.Microseconds())
	}
	began := clock()
	if err := e.call(ctx, http.MethodPost, "/v1/jobs/cancel?state=unfinished", nil); err != nil {
		return nil, err
	}
	err := waiting.Wait()
	f["answered"] = (clock() - began).Seconds()
	return f, err
}
