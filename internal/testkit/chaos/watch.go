//go:build unix

package chaos

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// watchJobs reads jobs just after their requests, when a crash or a late write could still undo their end.
func (r *round) watchJobs(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-r.receiver.answered:
			_ = db.Sleep(ctx, 30*time.Millisecond) // About the time until its outcome is written.
			reading, err := r.readJob(ctx, apis, request.ID)
			if err != nil && ctx.Err() == nil {
				r.t.Error(err)
			}
			if reading.Finished() {
				r.sightings.add(check.Sighting{Job: request.Job, Reading: reading})
			}
		}
	}
}

// watchMachine logs the times when the machine is itself a fault. It makes durable commits that pass no link
// and wait for no lock, so only a starved process or a stuck disk can hold one up.
func (r *round) watchMachine(ctx context.Context) {
	const beat = "begin; set local synchronous_commit = on; select pg_logical_emit_message(true, 'chaos', ''); commit"
	for start := r.clock.now(); db.Sleep(ctx, 50*time.Millisecond) == nil; {
		_, _ = r.admin.Exec(ctx, beat) // It fails while PostgreSQL is down, and does so at once.
		end := r.clock.now()
		if end-start > check.Slack {
			r.faults.add(check.Fault{Kind: check.Stall, Span: check.Span{Start: start, End: end}})
		}
		start = end
	}
}

func (r *round) reportProgress(ctx context.Context) {
	for db.Sleep(ctx, 10*time.Second) == nil {
		r.t.Logf("%4.0f s: %d faults, %d jobs accepted, %d requests, %d jobs read back",
			r.clock.now().Seconds(), r.inflicted.Load(), r.accepted.Load(), len(r.receiver.requests.all()), r.readBack.Load())
	}
}
