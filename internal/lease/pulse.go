package lease

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/db"
)

// Pulse is what a dispatcher has done in a span of time, and how it stands at its end. Health checks and the console read it.
type Pulse struct {
	Span time.Duration
	// ClaimTimes has a sample of the Claims, which got Claimed jobs.
	Claims, Claimed int
	ClaimTimes      []time.Duration
	// These count attempts. Delay is the sum of their waits in seconds, from due time to start.
	Succeeded, Retried, Died, Interrupted int
	Delay                                 float64
	Open, MaxOpen                         int
	Oldest                                Overdue
	// Targets has those with attempts or open requests.
	Targets []TargetUse
}

// TargetUse is one target's part in a Pulse.
type TargetUse struct {
	Name      string `json:"-"`
	Open      int    `json:"open"`
	Succeeded int    `json:"succeeded"`
	Failed    int    `json:"failed"`
}

// mostTargets is how many targets' use a pulse stores: the busiest.
const mostTargets = 1000

// Attempts counts those of all kinds.
func (p *Pulse) Attempts() int { return p.Succeeded + p.Retried + p.Died + p.Interrupted }

func (p *Pulse) busiest() map[string]TargetUse {
	slices.SortFunc(p.Targets, func(a, b TargetUse) int { return b.Open + b.Succeeded + b.Failed - a.Open - a.Succeeded - a.Failed })
	byName := map[string]TargetUse{}
	for _, use := range p.Targets[:min(len(p.Targets), mostTargets)] {
		byName[use.Name] = use
	}
	return byName
}

// WritePulse stores p, and prunes the old ones. Only one call may run at a time.
func (l *Lease) WritePulse(ctx context.Context, p *Pulse) error {
	var claim, delay pgtype.Int8
	if n := len(p.ClaimTimes); n > 0 {
		slices.Sort(p.ClaimTimes)
		claim = pgtype.Int8{Int64: min(p.ClaimTimes[n/2], 30*time.Minute).Microseconds(), Valid: true}
	}
	if n := p.Attempts(); n > 0 {
		delay = pgtype.Int8{Int64: int64(1e6 * p.Delay / float64(n)), Valid: true}
	}
	oldest := pgtype.Timestamptz{Time: p.Oldest.Since, Valid: p.Oldest.Target != ""}
	var pulses, use time.Time
	tx := l.begin(db.Mode{Lossy: true})
	tx.Queue(pulseSQL, l.ID, l.prunedPulses, p.Span, oldest, p.Oldest.Target, p.Claims, p.Claimed, claim,
		p.Succeeded, p.Retried, p.Died, p.Interrupted, delay, p.Open, p.MaxOpen, p.busiest(), l.prunedUse, l.Host, l.Version,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&pulses, &use) })
	if err := tx.Commit(ctx, l.Pool); err != nil {
		return err
	}
	l.prunedPulses, l.prunedUse = pulses, use
	return nil
}
