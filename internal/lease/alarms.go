package lease

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
)

// alarmBatch is how many alarms one transaction heeds.
const alarmBatch = 1000

// Alarms debounces jobs, expires them, and fails the attempts that were not finished in time. It finds them as claims
// find jobs: in ranges of their index that arrivals add and that each look shrinks, so that no dead entry is passed twice.
// Add may be called from any goroutine, and the rest from one.
type Alarms struct {
	lease     *Lease
	debouncer *Debouncer

	mu     sync.Mutex
	ranges cursor
}

// NewAlarms returns Alarms that know of none.
func NewAlarms(l *Lease, d *Debouncer) *Alarms { return &Alarms{lease: l, debouncer: d} }

// Add notes that alarms may lie in the ranges.
func (a *Alarms) Add(ranges ...Range) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range ranges {
		a.ranges = a.ranges.add(r)
	}
}

// Next returns when an alarm may next go off, or false if there is none.
func (a *Alarms) Next() (dbtime.Time, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.ranges) == 0 {
		return dbtime.Time{}, false
	}
	return a.ranges[0].First.Due, true
}

// Heed deals with a batch of the alarms that have gone off in the first range, which Next has shown to be there. It counts the jobs that expired.
func (a *Alarms) Heed(ctx context.Context) (expired int, err error) {
	// The range is out meanwhile, so that one which is added is not moved by this look.
	a.mu.Lock()
	r := a.ranges[0]
	a.ranges = a.ranges[1:]
	a.mu.Unlock()
	defer func() {
		if !r.First.Due.After(r.LastDue) {
			a.Add(r)
		}
	}()

	jobs, keys, rest, err := a.read(ctx, r)
	if err == nil {
		_, err = a.debouncer.Weigh(ctx, keys, nil)
	}
	if err == nil && len(jobs) > 0 {
		err = db.Mode{Under: a.lease.ID}.QueryRow(ctx, a.lease.Pool, "select sluice.heed_alarms($1)", jobs).Scan(&expired)
	}
	if err != nil {
		return 0, err
	}
	r.First = rest
	return expired, nil
}

// read returns the first jobs in r whose alarms have gone off, their debounce keys, and where the rest of r begins.
func (a *Alarms) read(ctx context.Context, r Range) (jobs []int64, keys DebounceKeys, rest Position, err error) {
	keys = DebounceKeys{}
	tx := a.lease.begin(db.Mode{Read: true})
	tx.Queue(alarmsSQL, r.First.Due.Std(), r.First.Job, r.LastDue.Std(), alarmBatch).Query(db.Each(func(rows pgx.Rows) error {
		var at Position
		var key DebounceKey
		var goneOff bool
		if err := rows.Scan(&at.Due, &at.Job, &key.Target, &key.Key, &goneOff); err != nil {
			return err
		}
		if goneOff {
			jobs, rest = append(jobs, at.Job), Position{at.Due, at.Job + 1}
			keys.Add(key)
		} else if len(jobs) < alarmBatch {
			rest = at
		}
		return nil
	}))
	err = tx.Commit(ctx, a.lease.Pool)
	return jobs, keys, rest, err
}

// FollowMaxAges gives alarms to the waiting jobs of the targets whose max_age has changed. Each transaction gets the timeout.
func (a *Alarms) FollowMaxAges(ctx context.Context, timeout time.Duration) error {
	type change struct{ Target, MaxAge string }
	bounded, cancel := context.WithTimeout(ctx, timeout)
	changes, err := db.Select(bounded, a.lease.Pool, pgx.RowToStructByPos[change],
		"select name, coalesce(settings ->> 'max_age', '') from sluice.targets where needs_alarms order by name")
	cancel()
	for _, c := range changes {
		for lane, after := (Lane{Priority: math.MinInt16}), (Position{}); err == nil; {
			bounded, cancel := context.WithTimeout(ctx, timeout)
			mode := db.Mode{Under: a.lease.ID}
			err = mode.QueryRow(bounded, a.lease.Pool, realarmSQL, c.Target, lane.Key, lane.Priority, after.Due.Std(), after.Job).
				Scan(&lane.Key, &lane.Priority, &after.Due, &after.Job, nil)
			done := errors.Is(err, pgx.ErrNoRows)
			if done {
				const query = "update sluice.targets set needs_alarms = false where name = $1 and coalesce(settings ->> 'max_age', '') = $2"
				err = mode.Exec(bounded, a.lease.Pool, query, c.Target, c.MaxAge)
			}
			cancel()
			if done {
				break
			}
		}
	}
	return err
}
