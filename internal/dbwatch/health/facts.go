package health

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/config/installation"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dbwatch/governor"
)

var (
	//go:embed sql/holders.sql
	holdersSQL string
	//go:embed sql/named.sql
	namedSQL string
	//go:embed sql/observe.sql
	observeSQL string
	//go:embed sql/store.sql
	storeSQL string
	//go:embed sql/history.sql
	historySQL string
	//go:embed sql/claims.sql
	claimsSQL string
	//go:embed sql/server.sql
	serverSQL string
	//go:embed sql/tables.sql
	tablesSQL string
	//go:embed sql/locks.sql
	locksSQL string
	//go:embed sql/timeouts.sql
	timeoutsSQL string
	//go:embed sql/silent.sql
	silentSQL string
	//go:embed sql/schedules.sql
	schedulesSQL string
	//go:embed sql/keys.sql
	keysSQL string
)

// reading waits only briefly for a small table that is locked. The large ones are not waited for: see sluice.queue_depth.
var reading = db.Mode{Read: true, LockTimeout: 250 * time.Millisecond}

// facts are all that the checks go by.
type facts struct {
	Config
	// serving is set in a service, which needs to write.
	serving bool

	server   server
	tables   []Table
	locks    []lock
	settings []setting

	now Sample
	// history has some samples of the last hour, most of them of the window, oldest first.
	history []Sample
	holders []Holder
	claims  []claim
	outages []outage
	silent  []silentDispatcher

	// failingWrite is one of this process's own, so only a service has any.
	failingWrite *db.Failure
	failing      []failingSchedule
	allBudgets   []*governor.Budget
	stored       installation.Settings
	outlived     []outlivedPeriod
	keyUses      []keyUse
}

type server struct {
	Database, Role          string
	Version                 int
	Standby, ReadOnly       bool
	Uptime                  time.Duration
	SeesAll                 bool
	Autovacuum, TrackCounts bool
	Naptime                 time.Duration
	MaxWorkers, Workers     int
	FreezeMaxAge            int64
	OldestDatabase          string
}

// read takes the catalogs first, since they can explain why Sluice's tables can't be read.
func (f *facts) read(ctx context.Context, pool *pgxpool.Pool) (err error) {
	tx := db.Begin(reading)
	tx.Queue(serverSQL).Query(one(&f.server))
	tx.Queue(tablesSQL).Query(all(&f.tables))
	tx.Queue(locksSQL).Query(all(&f.locks))
	// This transaction may have set one of the timeouts for itself.
	tx.Queue("select set_config($1, null, true)", idleTimeout)
	tx.Queue(timeoutsSQL, timeoutNames).Query(all(&f.settings))
	if err := tx.Commit(ctx, pool); err != nil {
		return err
	}

	spans := []time.Duration{time.Hour, f.vacuumPatience()}
	for i := range 20 {
		spans = append(spans, f.window()*time.Duration(i+1)/20)
	}
	tx = db.Begin(reading)
	tx.Queue(holdersSQL+observeSQL+"select * from observed", f.brief()).Query(one(&f.now))
	tx.Queue(holdersSQL+observeSQL+"select * from down order by since, target limit 100", f.brief()).Query(all(&f.outages))
	tx.Queue(holdersSQL + namedSQL).Query(all(&f.holders))
	tx.Queue(historySQL, spans).Query(all(&f.history))
	tx.Queue(claimsSQL).Query(all(&f.claims))
	tx.Queue(holdersSQL+observeSQL+silentSQL, f.brief()).Query(all(&f.silent))
	tx.Queue(schedulesSQL).Query(all(&f.failing))
	tx.Queue(keysSQL).Query(all(&f.keyUses))
	f.stored.ReadIn(tx)
	if err := tx.Commit(ctx, pool); err != nil {
		return err
	}
	if f.stored.Retention == nil || f.stored.DeadRetention == nil {
		// This reads a large table, whose lock must not keep the other checks from naming it.
		tx = db.Begin(reading)
		tx.Queue("select dead, by_default from sluice.periods where outlived order by dead").Query(all(&f.outlived))
		if err := tx.Commit(ctx, pool); err != nil && !db.LockTimedOut(err) {
			return err
		}
	}
	if f.allBudgets, err = governor.List(ctx, pool, "", mostBudgets); err != nil {
		return err
	}
	f.failingWrite, err = db.FailingWrite(ctx, pool)
	return err
}

func one[T any](into *T) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectOneRow(rows, pgx.RowToStructByNameLax[T])
		return err
	}
}

func all[T any](into *[]T) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowToStructByNameLax[T])
		return err
	}
}

// over returns the samples of the last span and the present, or nothing unless they reach back over most of it.
func (f *facts) over(span time.Duration) []Sample {
	for i, s := range f.history {
		if ago := f.now.At.Sub(s.At); ago <= span && ago >= span*3/4 {
			return append(slices.Clip(f.history[i:]), f.now)
		}
	}
	return nil
}

// unwatched reports whether no service has taken a sample of late.
func (f *facts) unwatched() bool {
	return len(f.history) == 0 || f.now.At.Sub(f.history[len(f.history)-1].At) > max(f.window(), time.Minute)
}
