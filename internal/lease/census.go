package lease

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
)

// A census counts each target's waiting jobs. It reads only the ranges that a dispatcher remembers, as a claim does,
// and so passes none of the dead entries before them. Every dispatcher knows all the ranges, so one counts for the fleet.

const (
	// MostCounted is where a count of one target's jobs stops.
	MostCounted = 100_000
	// censusChunk is how many ranges one statement reads.
	censusChunk = 1000
)

// Waiting is one target's part in a census. A count above MostCounted has been cut short.
type Waiting struct {
	Ready     int `json:"ready,omitempty"`
	Scheduled int `json:"scheduled,omitempty"`
	// Oldest is for how many seconds the longest-waiting of the ready jobs has been due.
	Oldest float64 `json:"oldest,omitempty"`
}

// Survey is a copy of the ranges of all backlogs, with those of each target together.
type Survey []surveyed

type surveyed struct {
	Lane
	Range
}

// Add copies a backlog's ranges.
func (s Survey) Add(target string, b *Backlog) Survey {
	for _, k := range b.keys {
		for _, lane := range k.lanes {
			for _, r := range lane.cursor {
				s = append(s, surveyed{Lane{target, k.key, lane.priority}, r})
			}
		}
	}
	return s
}

// BeginCensus reports whether this dispatcher is to take the census of the present slot of time, and how long that slot lasts yet.
func (l *Lease) BeginCensus(ctx context.Context, every time.Duration) (slot *time.Time, left time.Duration, err error) {
	err = db.Mode{Lossy: true, Under: l.ID}.QueryRow(ctx, l.Pool, beginCensusSQL, every).Scan(&slot, &left)
	return slot, left, err
}

// TakeCensus counts the jobs in the survey's ranges, and stores the result. Only one call may run at a time.
func (l *Lease) TakeCensus(ctx context.Context, slot time.Time, survey Survey) error {
	// The earliest ranges come first, so that a count that stops has met the oldest job.
	slices.SortFunc(survey, func(a, b surveyed) int { return cmp.Or(cmp.Compare(a.Target, b.Target), a.First.compare(b.First)) })
	found := map[string]Waiting{}
	for chunk := range slices.Chunk(survey, censusChunk) {
		if err := l.count(ctx, chunk, found); err != nil {
			return err
		}
	}
	var pruned time.Time
	if err := (db.Mode{Lossy: true, Under: l.ID}).QueryRow(ctx, l.Pool, storeCensusSQL, slot, found, l.prunedCensuses).Scan(&pruned); err != nil {
		return err
	}
	l.prunedCensuses = pruned
	return nil
}

// censusArgs has an element for each target in the first group of slices, and one for each range in the second.
type censusArgs struct {
	Targets                                       []string
	FirstRanges, LastRanges, ReadyRoom, LaterRoom []int

	Keys                []string
	Priorities          []int16
	FirstDues, LastDues []time.Time
	FirstJobs           []int64
}

func (l *Lease) count(ctx context.Context, chunk Survey, found map[string]Waiting) error {
	var a censusArgs
	for i, r := range chunk {
		if i == 0 || r.Target != chunk[i-1].Target {
			w := found[r.Target]
			a.Targets, a.FirstRanges, a.LastRanges = append(a.Targets, r.Target), append(a.FirstRanges, i+1), append(a.LastRanges, 0)
			a.ReadyRoom, a.LaterRoom = append(a.ReadyRoom, MostCounted+1-w.Ready), append(a.LaterRoom, MostCounted+1-w.Scheduled)
		}
		a.LastRanges[len(a.Targets)-1] = i + 1
		a.Keys, a.Priorities, a.FirstJobs = append(a.Keys, r.Key), append(a.Priorities, r.Priority), append(a.FirstJobs, r.First.Job)
		a.FirstDues, a.LastDues = append(a.FirstDues, r.First.Due.Std()), append(a.LastDues, r.LastDue.Std())
	}
	tx := l.begin(db.Mode{Read: true})
	censusQuery.Queue(tx, &a).Query(db.Each(func(rows pgx.Rows) error {
		var target string
		var part Waiting
		err := rows.Scan(&target, &part.Ready, &part.Scheduled, &part.Oldest)
		w := found[target]
		found[target] = Waiting{w.Ready + part.Ready, w.Scheduled + part.Scheduled, max(w.Oldest, part.Oldest)}
		return err
	}))
	return tx.Commit(ctx, l.Pool)
}
