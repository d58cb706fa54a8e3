package schedule

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/wire"
)

// The functions here take a transaction from db.Interact, which must be rolled back if they fail.
// They lock the schedule and then its timer. A tick locks only timers, and waits for none.

var (
	//go:embed sql/reserve.sql
	reserveSQL string
	//go:embed sql/save.sql
	saveSQL string
	//go:embed sql/lock_timer.sql
	lockTimerSQL string
)

// Options say how a schedule is put.
type Options struct {
	// MaxBody is the largest body that the job may have.
	MaxBody int
	// Owner, unless it is empty, becomes the schedule's owner.
	Owner string
	Terms target.Terms
}

// Change is what a Put did.
type Change struct {
	// Before is nil if the schedule is new.
	Before, After *Schedule
	// Changed is set if it is new or newly paused, or has another cron, timezone or job, be it only in a header's value. A new owner doesn't count.
	Changed bool
}

// Put creates or replaces a schedule, from the members of its JSON object. A replaced one stays
// paused if it was, and keeps its next run unless its cron or timezone changes. A tick that is already due is always kept.
func Put(ctx context.Context, tx pgx.Tx, name string, fields []input.Value, options Options) (change Change, err error) {
	d, err := readDefinition(name, fields, options.MaxBody)
	if err != nil {
		return change, err
	}
	made, err := tx.Exec(ctx, reserveSQL, name)
	if err == nil && made.RowsAffected() == 0 {
		change.Before, err = Read(ctx, tx, name)
	}
	if err != nil {
		return change, err
	}
	if err := claim(ctx, tx, name, change.Before, fields, options.Terms); err != nil {
		return change, err
	}
	if change.Changed, err = d.save(ctx, tx, options.Owner); err != nil {
		return change, err
	}
	if err := tryJob(ctx, tx, name); err != nil {
		return change, err
	}
	if before := change.Before; change.Changed {
		err = setTimer(ctx, tx, name, true, func(next *time.Time, now time.Time) *time.Time {
			if before != nil && (next == nil || !next.After(now) || before.Cron == d.cron && before.Timezone == d.timezone) {
				return next
			}
			return new(d.timetable.first(now))
		})
		if err != nil {
			return change, err
		}
	}
	if d.pause && (change.Before == nil || !change.Before.Paused) {
		change.Changed = true
		change.After, err = SetPaused(ctx, tx, name, true)
		return change, err
	}
	change.After, err = Read(ctx, tx, name)
	return change, err
}

// claim checks the terms of a Put against the locked schedule, which is nil if it is new, and stores its spelling.
func claim(ctx context.Context, tx pgx.Tx, name string, before *Schedule, fields []input.Value, terms target.Terms) error {
	stored := cmp.Or(before, &Schedule{})
	if err := terms.Check("schedule", name, stored.Version); err != nil {
		return err
	}
	spelling, err := terms.Spell("schedule", stored.spelled, before == nil, fields)
	if err == nil && spelling != stored.spelled {
		_, err = tx.Exec(ctx, "update sluice.schedules set spelling = $2 where name = $1", name, spelling)
	}
	return err
}

// Hold locks a schedule for a further change in tx, if the terms allow one.
func Hold(ctx context.Context, tx pgx.Tx, name string, terms target.Terms) error {
	s, err := lock(ctx, tx, name)
	if err != nil {
		return err
	}
	return terms.Check("schedule", name, s.Version)
}

// storedJob is what the masked parts of a job may stand for.
type storedJob struct {
	url     string
	headers map[string]string
}

func (d *definition) save(ctx context.Context, tx pgx.Tx, owner string) (changed bool, err error) {
	var stored storedJob
	if err := tx.QueryRow(ctx, "select coalesce(url, ''), headers from sluice.schedules where name = $1", d.name).Scan(&stored.url, &stored.headers); err != nil {
		return false, err
	}
	headers, err := d.headers(stored.headers)
	if err != nil {
		return false, err
	}
	shown, err := d.shown(headers)
	if err != nil {
		return false, err
	}
	if headers, err = d.addLogin(headers, stored); err != nil {
		return false, err
	}
	j := d.job
	saved, err := tx.Exec(ctx, saveSQL, d.name, d.cron, d.timezone, shown, headers,
		j.Target, j.URL, j.Method, j.ContentType, j.Body, j.Delay, j.Priority, j.Key, j.MaxAttempts, j.Parent, j.OnSuccess, j.OnDead,
		wire.StoredOptions(&j.Options))
	if err == nil && owner != "" {
		_, err = tx.Exec(ctx, "update sluice.schedules set owner = $2 where name = $1 and owner is distinct from $2", d.name, owner)
	}
	return saved.RowsAffected() > 0, err
}

// tryJob checks a schedule's job by making it, as a tick would, and taking that back.
func tryJob(ctx context.Context, tx pgx.Tx, name string) error {
	if _, err := tx.Exec(ctx, "savepoint trial"); err != nil {
		return err
	}
	var fault *string
	if err := tx.QueryRow(ctx, "select fault from sluice.run_schedule($1)", name).Scan(&fault); err != nil {
		return err
	}
	// Unless it is released too, each further schedule of the transaction nests a level deeper.
	if _, err := tx.Exec(ctx, "rollback to trial; release trial"); err != nil || fault == nil {
		return err
	}
	return problem.Invalid.Errorf("%s", *fault)
}

// setTimer lets choose replace a schedule's next run, which is nil while it is paused. The caller has stamped the schedule's xid.
func setTimer(ctx context.Context, tx pgx.Tx, name string, clearError bool, choose func(next *time.Time, now time.Time) *time.Time) error {
	var version int64
	var next *time.Time
	if err := tx.QueryRow(ctx, lockTimerSQL, name).Scan(&version, &next); err != nil {
		return err
	}
	// Read under the lock, the time is later than any tick that has been made.
	var now time.Time
	if err := tx.QueryRow(ctx, "select clock_timestamp()").Scan(&now); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		update sluice.timers set version = default, next_run_at = $3, due_at = $3, last_error = case when not $4 then last_error end,
			refused_ticks = case when $4 then 0 else refused_ticks end,
			refused_since = case when not $4 then refused_since end, refused_job = case when not $4 then refused_job end
		where schedule = $1 and version = $2`, name, version, choose(next, now), clearError)
	return err
}

// lock reads a schedule that no one else can then change.
func lock(ctx context.Context, tx pgx.Tx, name string) (*Schedule, error) {
	err := tx.QueryRow(ctx, "select from sluice.schedules where name = $1 for update", name).Scan()
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, notFound(name)
	} else if err != nil {
		return nil, err
	}
	return Read(ctx, tx, name)
}

// SetPaused stops a schedule, or starts it again from now.
func SetPaused(ctx context.Context, tx pgx.Tx, name string, paused bool) (*Schedule, error) {
	s, err := lock(ctx, tx, name)
	if err != nil || s.Paused == paused {
		return s, err
	}
	choose := func(*time.Time, time.Time) *time.Time { return nil }
	if !paused {
		t, err := parseTimetable(s.Cron, s.Timezone)
		if err != nil {
			return nil, problem.Conflict.Errorf("%s", unreadable(err))
		}
		choose = func(_ *time.Time, now time.Time) *time.Time { return new(t.first(now)) }
	}
	if _, err := tx.Exec(ctx, "update sluice.schedules set xid = pg_current_xact_id() where name = $1", name); err != nil {
		return nil, err
	}
	if err := setTimer(ctx, tx, name, false, choose); err != nil {
		return nil, err
	}
	return Read(ctx, tx, name)
}

func unreadable(err error) string {
	return "this version of Sluice can't read the schedule; upgrade, or replace it with PUT: " + err.Error()
}

// Delete removes a schedule, and returns it as it was. The jobs that it has made stay.
func Delete(ctx context.Context, tx pgx.Tx, name string) (*Schedule, error) {
	s, err := lock(ctx, tx, name)
	if err != nil {
		return nil, err
	}
	var version int64
	if err := tx.QueryRow(ctx, lockTimerSQL, name).Scan(&version, nil); err != nil {
		return nil, err
	}
	_, err = tx.Exec(ctx, `
		with timer as (delete from sluice.timers where schedule = $1 and version = $2)
		delete from sluice.schedules where name = $1`, name, version)
	return s, err
}
