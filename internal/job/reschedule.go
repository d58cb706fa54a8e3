package job

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/wire"
)

//go:embed sql/reschedule.sql
var rescheduleSQL string

// longestDelay is what sluice.options_fault allows an enqueue.
const longestDelay = 3653 * input.Day

// TimeFields are those of a job that say when it is due.
var TimeFields = wire.Fields[Spec]{*QueryFields.Find("delay"), *QueryFields.Find("run_at")}

// Reschedule makes a waiting job due at the time that the TimeFields of when give, or now if that is past.
func Reschedule(ctx context.Context, pool *pgxpool.Pool, by access.Caller, id string, when *Spec) error {
	j, err := Brief(ctx, pool, by, id)
	if err != nil {
		return err
	}
	change := access.Change{By: by, Needs: access.Operate, Name: j.Target}
	return change.InSteps(access.Entry{Action: Rescheduling, Kind: "job", Name: id}, func(audit *access.Run) (int, error) {
		if err := when.checkTime(); err != nil {
			return 0, err
		}
		var waits bool
		var expiry *time.Time
		err := db.Durable.QueryRow(ctx, pool, rescheduleSQL, j.number, when.Delay, when.RunAt, audit).Scan(&waits, &expiry, nil, nil)
		switch {
		case err != nil:
			return 0, err
		case !waits && Finished(j.State):
			return 0, problem.Conflict.Errorf("the job can't be rescheduled: it has finished, and is %s", j.State)
		case !waits:
			return 0, problem.Conflict.Errorf("the job can't be rescheduled: it has started")
		case expiry != nil:
			return 0, problem.Conflict.Errorf("the job can't be rescheduled to that time: it expires at %s", expiry.UTC().Format(time.RFC3339))
		}
		_ = db.Wake(ctx, pool) // Without it, dispatchers learn of this a little later.
		return 1, nil
	})
}

func (s *Spec) checkTime() error {
	switch {
	case s.Delay.Valid && s.RunAt.Valid:
		return problem.Invalid.Errorf("delay, run_at: give one of them, not both")
	case !s.Delay.Valid && !s.RunAt.Valid:
		return problem.Invalid.Errorf(`delay, run_at: give one of them, such as {"delay": "10m"}`)
	case s.Delay.Microseconds < 0:
		return problem.Invalid.Errorf("delay: must not be negative")
	case s.Delay.Microseconds > longestDelay.Microseconds():
		return problem.Invalid.Errorf("delay: must be at most 10 years")
	case time.Until(s.RunAt.Time) > longestDelay:
		return problem.Invalid.Errorf("run_at: must be at most 10 years ahead")
	}
	return nil
}
