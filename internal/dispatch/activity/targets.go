package activity

import (
	"context"
	_ "embed"
	"maps"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

var (
	//go:embed sql/census.sql
	censusSQL string
	//go:embed sql/count_directly.sql
	countDirectlySQL string
	//go:embed sql/hour.sql
	hourSQL string
	//go:embed sql/target_stats.sql
	targetStatsSQL string
)

// Stats are one target's figures, as the API shows them.
type Stats struct {
	Ready              int     `json:"ready"`
	Scheduled          int     `json:"scheduled"`
	Running            int     `json:"running"`
	Dead               int     `json:"dead"`
	OldestReadySeconds float64 `json:"oldest_ready_seconds" doc:"How long the longest-waiting ready job has been due, or 0."`
	LastHour           Hour    `json:"last_hour"`
	Capped             bool    `json:"capped,omitempty" doc:"A count has stopped at 100,000."`
	// AsOf is the database's time.
	AsOf time.Time `json:"as_of" doc:"When the waiting jobs were counted."`
}

// Hour is the attempts of the last 55 to 60 minutes.
type Hour struct {
	Succeeded int64    `json:"succeeded"`
	Failed    int64    `json:"failed"`
	P50MS     *float64 `json:"p50_ms" doc:"The median duration of an attempt, to within 5%."`
	P99MS     *float64 `json:"p99_ms"`
}

// FailureRate is the share of the attempts that failed, or 0 if there were none.
func (h Hour) FailureRate() float64 { return float64(h.Failed) / float64(max(1, h.Succeeded+h.Failed)) }

// Oldest is OldestReadySeconds as a duration.
func (s Stats) Oldest() time.Duration {
	return time.Duration(s.OldestReadySeconds * float64(time.Second))
}

// Board has the figures of each target that has any, without Dead and the durations. Don't change one.
type Board struct {
	Targets map[string]Stats
	asOf    time.Time
}

// shared is a Board that callers share for a while.
type shared struct {
	turn  *semaphore.Weighted
	board Board
	read  time.Time
}

func (s *shared) get(ctx context.Context, age time.Duration, read func(context.Context) (Board, error)) (Board, error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return Board{}, err
	}
	defer s.turn.Release(1)
	if time.Since(s.read) > age {
		board, err := read(ctx)
		if err != nil {
			return Board{}, err
		}
		s.board, s.read = board, time.Now()
	}
	return s.board, nil
}

// unfinished returns the counts of unfinished jobs.
func (r *Reader) unfinished(ctx context.Context) (Board, error) {
	return r.queues.get(ctx, time.Second, r.readUnfinished)
}

func (r *Reader) readUnfinished(ctx context.Context) (b Board, err error) {
	var waiting map[string]lease.Waiting
	if err := db.Reading.QueryRow(ctx, r.pool, censusSQL).Scan(&b.asOf, &waiting); err != nil {
		return b, err
	}
	if waiting == nil {
		// No dispatcher is counting. None is claiming either, so the dead entries don't grow, and the backlog is what people ask about.
		if err := db.Reading.QueryRow(ctx, r.pool, countDirectlySQL, lease.MostCounted+1).Scan(&b.asOf, &waiting); err != nil {
			return b, err
		}
	}
	b.asOf, b.Targets = b.asOf.UTC(), make(map[string]Stats, len(waiting))
	for name, w := range waiting {
		b.Targets[name] = Stats{
			Ready: min(w.Ready, lease.MostCounted), Scheduled: min(w.Scheduled, lease.MostCounted),
			OldestReadySeconds: math.Round(w.Oldest*1000) / 1000, Capped: max(w.Ready, w.Scheduled) > lease.MostCounted,
		}
	}
	fleet, err := r.Fleet(ctx, UseSpan)
	for _, d := range fleet.in(reporting) {
		for name, use := range d.Targets {
			s := b.Targets[name]
			s.Running += use.Running
			b.Targets[name] = s
		}
	}
	return b, err
}

// Board returns the figures by which all targets can be ranked.
func (r *Reader) Board(ctx context.Context) (Board, error) {
	return r.board.get(ctx, 3*time.Second, func(ctx context.Context) (Board, error) {
		b, err := r.unfinished(ctx)
		if err != nil {
			return b, err
		}
		b.Targets = maps.Clone(b.Targets)
		tx := db.Begin(db.Reading)
		tx.Queue(hourSQL).Query(db.Each(func(rows pgx.Rows) error {
			var name string
			var hour Hour
			err := rows.Scan(&name, &hour.Succeeded, &hour.Failed)
			s := b.Targets[name]
			s.LastHour = hour
			b.Targets[name] = s
			return err
		}))
		return b, tx.Commit(ctx, r.pool)
	})
}

// Stats returns all the figures of the named targets. Each count of dead jobs stops at mostDead. It checks no caller.
func (r *Reader) Stats(ctx context.Context, mostDead int, names ...string) (map[string]Stats, error) {
	b, err := r.unfinished(ctx)
	if err != nil {
		return nil, err
	}
	all := make(map[string]Stats, len(names))
	tx := db.Begin(db.Reading)
	tx.Queue(targetStatsSQL, names, mostDead+1).Query(db.Each(func(rows pgx.Rows) error {
		var name string
		var dead int
		var hour Hour
		var parts []lease.Durations
		if err := rows.Scan(&name, &dead, &hour.Succeeded, &hour.Failed, &parts); err != nil {
			return err
		}
		durations := lease.Durations{}
		for _, part := range parts {
			durations.Merge(part)
		}
		hour.P50MS, hour.P99MS = quantileMS(durations, 0.5), quantileMS(durations, 0.99)
		s := b.Targets[name]
		s.Dead, s.Capped, s.LastHour, s.AsOf = min(dead, mostDead), s.Capped || mostDead > 0 && dead > mostDead, hour, b.asOf
		all[name] = s
		return nil
	}))
	return all, tx.Commit(ctx, r.pool)
}

// MostCounted is where a count of jobs stops.
const MostCounted = lease.MostCounted

func quantileMS(durations lease.Durations, share float64) *float64 {
	d, known := durations.Quantile(share)
	if !known {
		return nil
	}
	return new(math.Round(d.Seconds()*1e5) / 100)
}
