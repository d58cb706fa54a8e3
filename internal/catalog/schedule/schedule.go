// Package schedule makes jobs at set times.
//
// A schedule is two rows: what its user wrote, and a timer that its ticks move. Every dispatcher
// watches the timers. One that finds a timer due works out the next run, and asks the database to make
// the job and move the timer, in one transaction that does nothing if the timer has changed meanwhile.
package schedule

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/wire"
)

// Schedule is a schedule as the API shows it.
type Schedule struct {
	Name     string `json:"name" doc:"In lower case."`
	Spelling string `json:"spelling,omitempty" doc:"The name as it was made, if that has capitals. A PUT must spell it so."`
	Cron     string `json:"cron"`
	Timezone string `json:"timezone"`
	// Job has its header values masked.
	Job       json.RawMessage `json:"job" ref:"NewJob"`
	Paused    bool            `json:"paused"`
	NextRunAt *time.Time      `json:"next_run_at"`
	// LastRunAt is when LastJob was made.
	LastRunAt *time.Time `json:"last_run_at"`
	LastJob   *string    `json:"last_job"`
	LastError *string    `json:"last_error" doc:"Why the latest tick was refused, or has yet to be made."`
	Refused   *Refusals  `json:"refused,omitempty" doc:"Present while the latest tick was refused."`
	// Owner is who declared it, or empty.
	Owner string `json:"owner,omitempty"`
	// Version changes when a user changes, pauses or resumes the schedule, and not at a tick.
	Version string `json:"-"`

	// spelled is how its name must be written to replace it, or empty if that is not known.
	spelled string
}

// Refusals are the ticks of a schedule that have been refused in a row.
type Refusals struct {
	Ticks int64 `json:"ticks" doc:"How many in a row."`
	// Since is when the first was refused.
	Since time.Time `json:"since"`
	// LastJob is the dead job of the latest. It is nil if the database refused that too.
	LastJob *string `json:"last_job" doc:"The dead job of the latest."`
}

// overdueAfter is far longer than a running dispatcher takes to make a tick.
const overdueAfter = time.Minute

// State is "paused", "failing" while there is a LastError, "overdue" while no dispatcher makes its tick, or "active".
func (s *Schedule) State(now time.Time) string {
	switch {
	case s.NextRunAt == nil:
		return "paused"
	case s.LastError != nil:
		return "failing"
	case now.Sub(*s.NextRunAt) > overdueAfter:
		return "overdue"
	}
	return "active"
}

// JSON returns s with its job's body as it was written. encoding/json would take the white space out.
func (s *Schedule) JSON() ([]byte, error) {
	const blank = `"job":null`
	rest := *s
	rest.Job = nil
	text, err := wire.Marshal(rest)
	// No string holds a bare quote, so this finds only the member.
	return bytes.Replace(text, []byte(blank), append([]byte(`"job":`), s.Job...), 1), err
}

// Upcoming returns up to n of the next runs, in the schedule's time zone.
func (s *Schedule) Upcoming(n int) (runs []time.Time) {
	if s.NextRunAt == nil {
		return nil
	}
	t, err := parseTimetable(s.Cron, s.Timezone)
	if err != nil {
		return []time.Time{*s.NextRunAt}
	}
	// Missed ticks make one run between them.
	for at := *s.NextRunAt; len(runs) < n && !at.IsZero(); at = t.next(at, later(at, time.Now())) {
		runs = append(runs, at.In(t.zone))
	}
	return runs
}
