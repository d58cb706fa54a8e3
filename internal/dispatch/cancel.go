package dispatch

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

// cancelSettle is how long we wait before we say that we know of a cancel. By then a request
// that had just begun has left, and a quick one has ended, which says so without a write.
const cancelSettle = 100 * time.Millisecond

// cancel keeps canceled jobs from starting. Whoever canceled them waits until
// they have been given back, or until we have confirmed that their requests were open.
func (c *claimer) cancel(ctx context.Context, notices []lease.CancelNotice) {
	if len(notices) == 0 {
		return
	}
	byTarget := map[*targetBacklog][]int64{}
	for _, notice := range notices {
		if b := c.backlogs[notice.Target]; b != nil {
			byTarget[b] = append(byTarget[b], notice.Job)
		}
	}
	var maybeOpen []int64
	for b, jobs := range byTarget {
		maybeOpen = append(maybeOpen, b.state.Cancel(jobs)...)
	}
	if len(maybeOpen) > 0 {
		c.errands.Go(func() { c.confirmCancels(ctx, maybeOpen) })
	}
}

func (c *claimer) confirmCancels(ctx context.Context, jobs []int64) {
	patience := db.Patience{Least: dbTimeout}
	for pause := cancelSettle; db.Sleep(ctx, pause) == nil; pause = errorPause {
		err := patience.Try(ctx, func(ctx context.Context) error { return c.lease.ConfirmCancels(ctx, jobs) })
		if err == nil || ctx.Err() != nil {
			return
		}
		c.trouble.Report("confirming cancels", err)
	}
}
