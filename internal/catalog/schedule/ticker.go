package schedule

import (
	"context"
	_ "embed"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

//go:embed sql/due.sql
var dueSQL string

const (
	// idlePause is how long a change to a schedule can go unseen. A look is two statements.
	idlePause = 2 * time.Second
	// busyPause lets ticks gather, and other dispatchers finish those that they have locked.
	busyPause = 25 * time.Millisecond
	// unreadablePause is how long a schedule waits for a dispatcher of a version that can read it.
	unreadablePause = 5 * time.Second

	mostDue = 500
	// These bound one transaction. Each job is a subtransaction, and more than 64 would slow every session's snapshots.
	batchTicks, batchBytes = 50, 4 << 20
)

// RunTicks makes the schedules' jobs until ctx ends. Every dispatcher runs it.
func RunTicks(ctx context.Context, pool *pgxpool.Pool, log *slog.Logger, trouble *db.ErrorLog) {
	db.Repeat(ctx, trouble, "running schedules", (&ticker{pool: pool, log: log}).step)
}

type ticker struct {
	pool *pgxpool.Pool
	log  *slog.Logger
	seen sighting
}

// sighting is the earliest timer in one snapshot. The next look starts from it.
type sighting struct {
	epoch, snapshot string
	now             time.Time
	// dueAt is infinity if no timer runs.
	dueAt pgtype.Timestamptz
	name  string
}

// timer is a schedule that is due.
type timer struct {
	name, cron, timezone string
	version              int64
	tick                 time.Time
	bodySize             int
}

// step makes the jobs that are due, and returns how long to wait before the next step.
func (t *ticker) step(ctx context.Context) (time.Duration, error) {
	due, err := t.look(ctx)
	if err != nil {
		return 0, err
	}
	if len(due) == 0 {
		if t.seen.dueAt.InfinityModifier == pgtype.Infinity {
			return idlePause, nil
		}
		return min(t.seen.dueAt.Time.Sub(t.seen.now), idlePause), nil
	}
	pause := busyPause
	for rest := due; len(rest) > 0; {
		n := batchSize(rest)
		moved, err := t.tick(ctx, rest[:n])
		if err != nil {
			return 0, err
		}
		rest = rest[n:]
		if moved > 0 && len(due) == mostDue {
			pause = 0
		}
	}
	return pause, nil
}

func (t *ticker) look(ctx context.Context) (due []timer, err error) {
	var seen sighting
	tx := db.Begin(db.Reading)
	tx.Queue(dueSQL, t.seen.epoch, t.seen.snapshot, t.seen.dueAt, t.seen.name, mostDue).Query(db.Each(func(rows pgx.Rows) error {
		var d timer
		err := rows.Scan(&seen.epoch, &seen.snapshot, &seen.now, &seen.dueAt, &seen.name,
			&d.name, &d.version, &d.tick, &d.cron, &d.timezone, &d.bodySize)
		if d.name != "" {
			due = append(due, d)
		}
		return err
	}))
	if err := tx.Commit(ctx, t.pool); err != nil {
		return nil, err
	}
	t.seen = seen
	return due, nil
}

func batchSize(due []timer) (n int) {
	for bytes := 0; n < min(len(due), batchTicks) && bytes < batchBytes; n++ {
		bytes += due[n].bodySize
	}
	return n
}

// tick makes one job for each timer, however many ticks it has missed, unless another dispatcher does.
func (t *ticker) tick(ctx context.Context, due []timer) (moved int, err error) {
	names, versions := make([]string, len(due)), make([]int64, len(due))
	nexts, faults := make([]time.Time, len(due)), make([]*string, len(due))
	missed := make([]bool, len(due))
	for i, d := range due {
		names[i], versions[i] = d.name, d.version
		if timetable, err := parseTimetable(d.cron, d.timezone); err != nil {
			nexts[i], faults[i] = t.seen.now.Add(unreadablePause), new(unreadable(err))
		} else {
			nexts[i] = timetable.next(d.tick, t.seen.now)
			missed[i] = timetable.next(d.tick, d.tick).Before(nexts[i])
		}
	}
	var outcomes []outcome
	tx := db.Begin(db.Durable)
	tx.Queue("select * from sluice.run_ticks($1, $2, $3, $4)", names, versions, nexts, faults).Query(func(rows pgx.Rows) (err error) {
		outcomes, err = pgx.CollectRows(rows, pgx.RowToStructByPos[outcome])
		return err
	})
	if err := tx.Commit(ctx, t.pool); err != nil {
		return 0, err
	}
	for _, o := range outcomes {
		switch i := o.Place - 1; {
		case faults[i] != nil:
			t.log.Warn("a schedule can't be read", "schedule", names[i], "error", *faults[i])
		case o.Refusal.Valid:
			t.log.Warn("a schedule's tick was refused", "schedule", names[i], "error", o.Refusal.String, "job", o.DeadJob.String)
		case missed[i]:
			t.log.Warn("a schedule missed ticks", "schedule", names[i], "since", due[i].tick.UTC())
		}
	}
	return len(outcomes), nil
}

// outcome is a row of sluice.run_ticks.
type outcome struct {
	Place            int
	Refusal, DeadJob pgtype.Text
}
