package console

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

//go:embed sql/fleet.sql
var fleetSQL string

const (
	// listedFor is how long after its last report a dispatcher is still listed. useSpan reaches the last report of any that is not silent.
	listedFor, useSpan = 10 * time.Minute, 30 * time.Second
	// mostReported is how many targets a report has room for.
	mostReported = 1000
)

// The states of a dispatcher. Only the figures of one that is reporting count.
const starting, reporting, silent, gone = "starting", "reporting", "silent", "gone"

// dispatcher is one and its newest pulse, which covers Seconds. StartedAt is nil if its lease has ended, and ReportedAt if it has no pulse.
type dispatcher struct {
	ID                    int64
	Host, Version         string
	StartedAt, ReportedAt *time.Time
	// Overdue is set once its next report is late.
	Overdue                          bool
	Seconds                          float64
	Succeeded, Failed, Open, MaxOpen int
	Delay                            time.Duration
	Claim                            *time.Duration
	Targets                          map[string]lease.TargetUse
}

// State says whether its figures are those of the present.
func (d dispatcher) State() string {
	switch {
	case d.StartedAt == nil:
		return gone
	case d.Overdue:
		return silent
	case d.ReportedAt == nil:
		return starting
	}
	return reporting
}

// Rate is its attempts per second.
func (d dispatcher) Rate() float64 { return float64(d.Succeeded+d.Failed) / d.Seconds }

type fleet []dispatcher

// fleet returns the dispatchers that have a lease, and those that have reported within the given time.
func (a *activity) fleet(ctx context.Context, within time.Duration) (f fleet, err error) {
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(fleetSQL, within).Query(func(rows pgx.Rows) (err error) {
		f, err = pgx.CollectRows(rows, pgx.RowToStructByName[dispatcher])
		return err
	})
	err = tx.Commit(ctx, a.pool)
	return f, err
}

func (f fleet) in(state string) fleet {
	return slices.DeleteFunc(slices.Clone(f), func(d dispatcher) bool { return d.State() != state })
}

// Reporting counts those whose figures are in the sums.
func (f fleet) Reporting() int { return len(f.in(reporting)) }

// use is what the whole fleet does, for one target or for all. Rates are per second.
type use struct {
	Open              int
	Succeeded, Failed float64
	// Unknown is set where a zero would be a guess.
	Unknown bool
}

// Rate counts attempts.
func (u use) Rate() float64 { return u.Succeeded + u.Failed }

// sum adds up what the reporting dispatchers say of something. part is false if a report had no room for that.
func (f fleet) sum(part func(dispatcher) (lease.TargetUse, bool)) (u use) {
	missing := len(f.in(silent)) > 0
	for _, d := range f.in(reporting) {
		its, known := part(d)
		missing = missing || !known
		u.Open += its.Open
		u.Succeeded += float64(its.Succeeded) / d.Seconds
		u.Failed += float64(its.Failed) / d.Seconds
	}
	u.Unknown = missing && u == use{}
	return u
}

// Use sums up all targets.
func (f fleet) Use() use {
	return f.sum(func(d dispatcher) (lease.TargetUse, bool) {
		return lease.TargetUse{Open: d.Open, Succeeded: d.Succeeded, Failed: d.Failed}, true
	})
}

func (f fleet) useOf(target string) use {
	return f.sum(func(d dispatcher) (lease.TargetUse, bool) {
		its, listed := d.Targets[target]
		return its, listed || len(d.Targets) < mostReported
	})
}

// Delay is the mean wait of the latest attempts, or nil if there were none.
func (f fleet) Delay() *time.Duration {
	var waited, rate float64
	for _, d := range f.in(reporting) {
		waited, rate = waited+float64(d.Delay)*d.Rate(), rate+d.Rate()
	}
	if rate == 0 {
		return nil
	}
	return new(time.Duration(waited / rate))
}
