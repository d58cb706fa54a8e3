package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

// Every dispatcher heeds every alarm, so the rest between two looks grows with the fleet, within these bounds.
const shortestAlarmRest, longestAlarmRest = 100 * time.Millisecond, time.Second

// alarms has jobs debounced, expired and timed out as their alarms go off. It does nothing while no job has one.
type alarms struct {
	*lease.Alarms
	fleet       *fleet
	databaseNow func() dbtime.Time
	trouble     *db.ErrorLog
	// added signals that alarms have come, and changed that a target's max_age may have.
	added, changed pollRequests
}

// note takes in what a poll found.
func (a *alarms) note(changes *lease.Changes) {
	if len(changes.Alarms) > 0 {
		a.Add(changes.Alarms...)
		a.added.request()
	}
	if changes.Reset || len(changes.Targets) > 0 {
		a.changed.request()
	}
}

func (a *alarms) run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { a.followMaxAges(ctx) })

	patience := db.Patience{Least: dbTimeout}
	for a.await(ctx) {
		for began := a.databaseNow(); ctx.Err() == nil; {
			if next, ok := a.Next(); !ok || next.After(began) {
				break
			}
			err := patience.Try(ctx, func(ctx context.Context) error {
				expired, err := a.Heed(ctx)
				metrics.Expired.Add(float64(expired))
				return err
			})
			if err != nil {
				a.report(ctx, "expiring and debouncing jobs", err)
				break
			}
			a.fleet.polls.request() // For callbacks, retries, and keys that have a new head.
		}
		_ = db.Sleep(ctx, min(a.fleet.times(shortestAlarmRest), longestAlarmRest)) // await sees an ended ctx.
	}
}

// await returns true once an alarm may have gone off, and false when ctx ends.
func (a *alarms) await(ctx context.Context) bool {
	for ctx.Err() == nil {
		var due <-chan time.Time
		if next, ok := a.Next(); ok {
			wait := next.Sub(a.databaseNow())
			if wait <= 0 {
				return true
			}
			// The cap bounds the error from a change in the database's clock.
			due = time.After(min(wait, 5*time.Second))
		}
		select {
		case <-ctx.Done():
		case <-a.added:
		case <-due:
		}
	}
	return false
}

func (a *alarms) followMaxAges(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.changed:
		}
		if err := a.FollowMaxAges(ctx, 10*dbTimeout); err != nil {
			a.report(ctx, "applying a target's max_age", err)
			a.changed.request()
		}
		_ = db.Sleep(ctx, longestAlarmRest) // The select sees an ended ctx.
	}
}

// report passes over a lock that another dispatcher holds for the same work.
func (a *alarms) report(ctx context.Context, doing string, err error) {
	if ctx.Err() == nil && !db.Contended(err) {
		a.trouble.Report(doing, err)
	}
}
