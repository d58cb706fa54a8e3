package lease

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/db"
)

// Stats are what a dispatcher has done in a span of time, and how it stands at its end. Health checks and the console read them.
type Stats struct {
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

// TargetUse is one target's part in Stats.
type TargetUse struct {
	Name      string `json:"-"`
	Open      int    `json:"open"`
	Succeeded int    `json:"succeeded"`
	Failed    int    `json:"failed"`
	// Running counts the jobs that the dispatcher owns.
	Running int `json:"running,omitempty"`
}

// mostTargets is how many targets' use is stored: the busiest. Those that have running jobs are stored besides.
const mostTargets = 1000

// Attempts counts those of all kinds.
func (s *Stats) Attempts() int { return s.Succeeded + s.Retried + s.Died + s.Interrupted }

func (s *Stats) busiest() map[string]TargetUse {
	slices.SortFunc(s.Targets, func(a, b TargetUse) int { return b.Open + b.Succeeded + b.Failed - a.Open - a.Succeeded - a.Failed })
	byName := map[string]TargetUse{}
	for i, use := range s.Targets {
		if i < mostTargets || use.Running > 0 {
			byName[use.Name] = use
		}
	}
	return byName
}

// Running counts the lease's jobs by target.
func (l *Lease) Running() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	running := map[string]int{}
	for _, target := range l.claimed {
		running[target]++
	}
	return running
}

type statsArgs struct {
	*Stats
	Owner                       int64
	Host, Version, OldestTarget string
	OldestDue                   pgtype.Timestamptz
	ClaimUs, MeanDelayUs        pgtype.Int8
	Busiest                     map[string]TargetUse
	PrunedStats, PrunedUse      time.Time
}

// WriteStats stores s, and prunes the old ones. Only one call may run at a time.
func (l *Lease) WriteStats(ctx context.Context, s *Stats) error {
	args := &statsArgs{
		Stats: s, Owner: l.ID, Host: l.Host, Version: l.Version, Busiest: s.busiest(), PrunedStats: l.prunedStats, PrunedUse: l.prunedUse,
		OldestTarget: s.Oldest.Target, OldestDue: pgtype.Timestamptz{Time: s.Oldest.Since.Std(), Valid: s.Oldest.Target != ""},
	}
	if n := len(s.ClaimTimes); n > 0 {
		slices.Sort(s.ClaimTimes)
		args.ClaimUs = pgtype.Int8{Int64: min(s.ClaimTimes[n/2], 30*time.Minute).Microseconds(), Valid: true}
	}
	if n := s.Attempts(); n > 0 {
		args.MeanDelayUs = pgtype.Int8{Int64: int64(1e6 * s.Delay / float64(n)), Valid: true}
	}
	var stats, use time.Time
	tx := l.begin(db.Mode{Lossy: true})
	writeStatsQuery.Queue(tx, args).QueryRow(func(row pgx.Row) error { return row.Scan(&stats, &use) })
	if err := tx.Commit(ctx, l.Pool); err != nil {
		return err
	}
	l.prunedStats, l.prunedUse = stats, use
	return nil
}
