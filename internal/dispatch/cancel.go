package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

// cancelSettle is how long we wait before we say that we know of a cancel. By then a request
// that had just begun has left, and a quick one has ended, which says so without a write.
const cancelSettle = 100 * time.Millisecond

// heedCancels gives back the canceled jobs that have not started, which ends them. Whoever canceled
// them waits for that, and for our word on those whose requests are open.
func (s *session) heedCancels(ctx context.Context, marks []lease.Mark) {
	if len(marks) == 0 {
		return
	}
	canceled, concerned := map[int64]bool{}, map[*outlet]bool{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, mark := range marks {
		if o := s.outlets[mark.Target]; o != nil && mark.Kind == lease.Cancel && o.gate.Held() > 0 {
			canceled[mark.Job], concerned[o] = true, true
		}
	}
	for o := range concerned {
		waiting := o.line.Remove(time.Now(), func(d *delivery) bool { return canceled[d.ID] })
		for _, d := range waiting {
			delete(canceled, d.ID)
		}
		s.release(o, waiting)
		s.markReadyLocked(o)
	}
	if len(canceled) > 0 {
		s.working.Go(func() { s.confirmCancels(ctx, slices.Collect(maps.Keys(canceled))) })
	}
}

func (s *session) confirmCancels(ctx context.Context, jobs []int64) {
	patience := db.Patience{Least: dbTimeout}
	for pause := cancelSettle; db.Sleep(ctx, pause) == nil; pause = errorPause {
		err := patience.Try(ctx, func(ctx context.Context) error { return s.lease.HeedCancels(ctx, jobs) })
		if err == nil || ctx.Err() != nil {
			return
		}
		s.Trouble.Report("confirming cancels", err)
	}
}
