package activity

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
	// UseSpan reaches back to the last report of any dispatcher that is not silent.
	UseSpan = 30 * time.Second
	// mostReported is how many targets a report has room for.
	mostReported = 1000
)

// The states of a dispatcher. Only the figures of one that is reporting count.
const starting, reporting, silent, gone = "starting", "reporting", "silent", "gone"

// Dispatcher is one process and its newest stats, which cover Seconds.
// StartedAt is nil if its lease has ended, and ReportedAt if it has reported nothing.
type Dispatcher struct {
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
func (d Dispatcher) State() string {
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
func (d Dispatcher) Rate() float64 { return float64(d.Succeeded+d.Failed) / d.Seconds }

// Fleet is the dispatchers, the oldest first.
type Fleet []Dispatcher

// Fleet returns the dispatchers that have a lease, and those that have reported within the given time.
func (r *Reader) Fleet(ctx context.Context, within time.Duration) (f Fleet, err error) {
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(fleetSQL, within).Query(func(rows pgx.Rows) (err error) {
		f, err = pgx.CollectRows(rows, pgx.RowToStructByName[Dispatcher])
		return err
	})
	err = tx.Commit(ctx, r.pool)
	return f, err
}

func (f Fleet) in(state string) Fleet {
	return slices.DeleteFunc(slices.Clone(f), func(d Dispatcher) bool { return d.State() != state })
}

// Reporting counts those whose figures are in the sums.
func (f Fleet) Reporting() int { return len(f.in(reporting)) }

// Use is what the whole fleet does, for one target or for all. Rates are per second.
type Use struct {
	Open              int
	Succeeded, Failed float64
	// Unknown is set where a zero would be a guess.
	Unknown bool
}

// Rate counts attempts.
func (u Use) Rate() float64 { return u.Succeeded + u.Failed }

// sum adds up one part of each reporting dispatcher's stats. part returns false if the report had no room for it.
func (f Fleet) sum(part func(Dispatcher) (lease.TargetUse, bool)) (u Use) {
	missing := len(f.in(silent)) > 0
	for _, d := range f.in(reporting) {
		its, known := part(d)
		missing = missing || !known
		u.Open += its.Open
		u.Succeeded += float64(its.Succeeded) / d.Seconds
		u.Failed += float64(its.Failed) / d.Seconds
	}
	u.Unknown = missing && u == Use{}
	return u
}

// Use sums up all targets.
func (f Fleet) Use() Use {
	return f.sum(func(d Dispatcher) (lease.TargetUse, bool) {
		return lease.TargetUse{Open: d.Open, Succeeded: d.Succeeded, Failed: d.Failed}, true
	})
}

// UseOf sums up one target.
func (f Fleet) UseOf(target string) Use {
	return f.sum(func(d Dispatcher) (lease.TargetUse, bool) {
		its, listed := d.Targets[target]
		return its, listed || len(d.Targets) < mostReported
	})
}

// Delay is the mean wait of the latest attempts, or nil if there were none.
func (f Fleet) Delay() *time.Duration {
	var waited, rate float64
	for _, d := range f.in(reporting) {
		waited, rate = waited+float64(d.Delay)*d.Rate(), rate+d.Rate()
	}
	if rate == 0 {
		return nil
	}
	return new(time.Duration(waited / rate))
}
