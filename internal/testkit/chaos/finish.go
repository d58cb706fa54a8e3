//go:build unix

package chaos

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// stuckAfter is how long the queue may stand still, with no fault, before we give up on it.
const stuckAfter = 30 * time.Second

// drain waits until the queue is empty or stuck. The checker names the jobs that are left.
func (r *round) drain(ctx context.Context) error {
	least, moved := math.MaxInt, time.Now()
	for least > 0 && time.Since(moved) < stuckAfter {
		var left int
		if err := r.admin.QueryRow(ctx, "select count(*) from sluice.queue where target <> $1", callbackTarget).Scan(&left); err != nil {
			return err
		}
		if left < least {
			least, moved = left, time.Now()
		}
		if err := db.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// readJobs asks the API about every job that got an id.
func (r *round) readJobs(ctx context.Context, jobs []check.Job) error {
	if err := r.start(ctx, r.nodes[auditor]); err != nil {
		return err
	}
	const readers = 32
	group, ctx := errgroup.WithContext(ctx)
	for first := range readers {
		group.Go(func() (err error) {
			for n := first; n < len(jobs) && err == nil; n += readers {
				if j := &jobs[n]; j.ID != "" {
					j.Final, err = r.readJob(ctx, []string{auditor}, j.ID)
					r.readBack.Add(1)
				}
			}
			return err
		})
	}
	return group.Wait()
}
