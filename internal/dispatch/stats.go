package dispatch

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/dispatch/scheduler"
	"github.com/sluice/sluice/internal/lease"
)

const (
	// Stats are stored once in each lease period, and at least every idleReport.
	// Those that have attempts to tell of are stored every busyReport, so that the console is up to date.
	idleReport, busyReport = 15 * time.Second, 5 * time.Second
	// claimSample is how many claims' times one report keeps.
	claimSample = 256
	// overdue is how long a job must have been due to count as waiting.
	overdue = time.Second
)

// tally counts what has been done since the last report. It is safe for concurrent use.
type tally struct {
	toDatabaseTime func(time.Time) dbtime.Time

	mu       sync.Mutex
	stats    lease.Stats
	byTarget map[string]*lease.TargetUse
}

func newTally(toDatabaseTime func(time.Time) dbtime.Time) *tally {
	return &tally{toDatabaseTime: toDatabaseTime, byTarget: map[string]*lease.TargetUse{}}
}

// countClaim notes a claim that has committed.
func (t *tally) countClaim(requests []*lease.ClaimRequest, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, request := range requests {
		t.stats.Claimed += len(request.Jobs)
	}
	// Each claim has the same chance to be in the sample.
	t.stats.Claims++
	if t.stats.Claims <= claimSample {
		t.stats.ClaimTimes = append(t.stats.ClaimTimes, took)
	} else if i := rand.IntN(t.stats.Claims); i < claimSample {
		t.stats.ClaimTimes[i] = took
	}
}

// countAttempts notes what followed a request, here and in the metrics.
func (t *tally) countAttempts(request *scheduler.Request, outcomes []lease.Outcome) {
	started := t.toDatabaseTime(outcomes[0].Attempt.Started)
	delays := 0.0
	for i := range outcomes {
		delay := max(0, started.Sub(request.Jobs[i].Due)).Seconds()
		metrics.QueueDelay.Observe(delay)
		metrics.Delivery.Observe(outcomes[i].Attempt.Duration.Seconds())
		delays += delay
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.Delay += delays
	use := t.of(request.Target.Name)
	for i := range outcomes {
		t.countAttempt(use, &outcomes[i])
	}
}

func (t *tally) countAttempt(use *lease.TargetUse, o *lease.Outcome) {
	if o.Fate == lease.Succeeded {
		use.Succeeded++
	} else {
		use.Failed++
	}
	switch o.Fate {
	case lease.Succeeded:
		t.stats.Succeeded++
		metrics.Succeeded.Inc()
	case lease.Dead:
		t.stats.Died++
		metrics.Died.Inc()
	case lease.Released, lease.Postponed:
		t.stats.Interrupted++
		metrics.Interrupted.Inc()
	default:
		t.stats.Retried++
		metrics.Failed.Inc()
	}
}

func (t *tally) of(target string) *lease.TargetUse {
	use := t.byTarget[target]
	if use == nil {
		use = &lease.TargetUse{Name: target}
		t.byTarget[target] = use
	}
	return use
}

func (t *tally) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stats.Claimed == 0 && t.stats.Attempts() == 0
}

// take returns the counts, with the requests that are open by target, and starts again.
func (t *tally) take(open map[string]int) lease.Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := t.stats
	for target, n := range open {
		t.of(target).Open = n
		stats.Open += n
	}
	for _, use := range t.byTarget {
		stats.Targets = append(stats.Targets, *use)
	}
	t.stats, t.byTarget = lease.Stats{}, map[string]*lease.TargetUse{}
	return stats
}

// reporter is the part of the claimer that stores the tally now and then.
type reporter struct {
	*tally
	period  time.Duration
	maxOpen int
	last    time.Time
	// wasBusy is set if the last report had attempts or open requests.
	wasBusy bool
	// storing is locked until a report has been stored.
	storing sync.Mutex
}

func (r *reporter) due() bool {
	span := time.Since(r.last)
	return span >= min(r.period, idleReport) || span >= busyReport && (r.wasBusy || !r.empty())
}

// report starts to store the stats, if it is time for that.
func (c *claimer) report(ctx, background context.Context) (err error) {
	r := c.reporter
	if !r.due() || !r.storing.TryLock() {
		return nil
	}
	stats := r.take(c.scheduler.OpenRequests())
	stats.Span, stats.MaxOpen = time.Since(r.last), r.maxOpen
	r.last, r.wasBusy = time.Now(), len(stats.Targets) > 0

	unpaused := map[string]*lease.Backlog{}
	for name, b := range c.backlogs {
		if !b.stored.Paused {
			unpaused[name] = &b.jobs
		}
	}
	stats.Oldest, err = c.lease.Oldest(ctx, unpaused, c.poller.Now().Add(-overdue))
	if err != nil {
		r.storing.Unlock()
		return err
	}
	c.errands.Go(func() {
		defer r.storing.Unlock()
		ctx, cancel := context.WithTimeout(background, dbTimeout)
		defer cancel()
		if err := c.lease.WriteStats(ctx, &stats); err != nil && background.Err() == nil {
			c.trouble.Report("storing stats", err)
		}
	})
	return nil
}
