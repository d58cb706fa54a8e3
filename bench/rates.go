package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/db"
)

func ratesScenario(ctx context.Context, b *bench) error {
	var trials []trial
	for _, rate := range []int{5, 50, 1000, 10_000} {
		trials = append(trials, trial{fmt.Sprintf("%d/s", rate), "", func(ctx context.Context, r *rig) (figures, error) {
			return measureRate(ctx, r, rate)
		}})
	}
	r, err := b.alternate(ctx, 1, append(trials, trial{"Change", "", measureChange})...)
	if err != nil {
		return err
	}
	for _, t := range trials {
		b.atLeast(t.name+": reached", "%.1f%%", r.median(t.name, "reached"), 95)
		b.note(t.name+": jitter that explains the arrivals", milliseconds, r.median(t.name, "jitter"))
	}
	b.atMost("Raising a rate takes hold after", "%.2f s", r.median("Change", "raise"), 2)
	b.atMost("Lowering it takes hold after", "%.2f s", r.median("Change", "lower"), 2)
	return nil
}

// measureRate runs a backlog through a rate with the default burst. Its jitter is the least
// time that must be added to every span for the arrivals to keep the rate's bound.
func measureRate(ctx context.Context, r *rig, rate int) (figures, error) {
	jobs := max(2, int(float64(rate)*r.duration(15*time.Second).Seconds()))
	e := &sluice{dispatchers: 3, limits: fmt.Sprintf(`"rate": {"limit": %d}`, rate)}
	if err := r.fillAndStart(ctx, e, jobs, 0, 0); err != nil {
		return nil, err
	}
	if err := r.target.await(ctx, r.bench, jobs); err != nil {
		return nil, err
	}
	times := r.target.times()
	every := time.Second / time.Duration(rate)
	var used, most time.Duration
	for i, at := range times {
		used = max(0, used-(at-times[max(0, i-1)])) + every
		most = max(most, used)
	}
	return figures{
		"reached": 100 * float64(every) * float64(jobs-1) / float64(times[jobs-1]-times[0]),
		"jitter":  1000 * max(0, most-max(every, 20*time.Millisecond)).Seconds(),
	}, nil
}

// measureChange times a PATCH from one request an hour to 500 a second, and back: to the first arrival, and to the last.
func measureChange(ctx context.Context, r *rig) (figures, error) {
	const slow, fast = `"rate": {"limit": 1, "per": "1h"}`, `"rate": {"limit": 500, "per": "1s"}`
	e := &sluice{dispatchers: 3, limits: slow}
	if err := r.fillAndStart(ctx, e, 5000, 0, 0); err != nil {
		return nil, err
	}
	var asked []time.Duration
	for i, rate := range []string{fast, slow} {
		if err := r.target.await(ctx, r.bench, 1+200*i); err != nil {
			return nil, err
		}
		if err := db.Sleep(ctx, r.duration(time.Second)); err != nil {
			return nil, err
		}
		asked = append(asked, clock())
		if err := e.call(ctx, http.MethodPatch, "/v1/targets/t0", []byte("{"+rate+"}")); err != nil {
			return nil, err
		}
	}
	err := db.Sleep(ctx, r.duration(5*time.Second))
	times := r.target.times()
	return figures{"raise": (times[1] - asked[0]).Seconds(), "lower": max(0, times[len(times)-1]-asked[1]).Seconds()}, err
}

// times returns the clock at each job's first arrival, in order.
func (t *target) times() (times []time.Duration) {
	for i := range t.arrivals {
		if at := t.arrivals[i].Load(); at != 0 {
			times = append(times, time.Duration(at))
		}
	}
	slices.Sort(times)
	return times
}
