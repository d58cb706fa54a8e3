package retention

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/expire.sql
	expireSQL string
	//go:embed sql/look.sql
	lookSQL string
	//go:embed sql/save.sql
	saveSQL string
	//go:embed sql/take.sql
	takeSQL string
)

// batchRows is the size of a batch. A small job with one attempt is three rows.
const batchRows = 2000

// lossy is the mode of every write. If a crash undoes one, the epoch changes, and the search starts from the beginning.
// It doesn't wait long for a lock, since deliveries may be waiting for its connection.
var lossy = db.Mode{Lossy: true, LockTimeout: 100 * time.Millisecond}

// view is the row of sluice.retention, and what else decides whether to take a turn.
type view struct {
	version int64
	epoch   string
	// marks count only if valid is set.
	marks marks
	valid bool
	// busy says that the turn that began at takenAt has not ended.
	busy         bool
	takenAt, now time.Time
	xmin         uint64
	// finished is the server's running count of jobs that have finished.
	finished int64
	// keepDead is the period of dead jobs, and keepOthers of those that succeeded or were canceled.
	keepOthers, keepDead time.Duration
	// expired says that a job is past its period. It is not looked for while busy, or without valid marks.
	expired bool
}

func look(ctx context.Context, pool *pgxpool.Pool, fromStart bool) (v view, err error) {
	m := &v.marks
	err = db.Reading.QueryRow(ctx, pool, lookSQL, fromStart).Scan(
		&v.version, &v.epoch, &v.valid, &v.busy, &v.takenAt, &v.now, &v.xmin, &v.finished, &v.keepOthers, &v.keepDead,
		&m.settled, &m.probeXID, &m.probedAt, &m.others.sure, &m.others.next, &m.dead.sure, &m.dead.next, &v.expired)
	return v, err
}

func take(ctx context.Context, pool *pgxpool.Pool, version int64) (xid uint64, taken bool, err error) {
	tx := db.Begin(lossy)
	tx.Queue(takeSQL, version).Query(db.Each(func(rows pgx.Rows) error {
		taken = true
		return rows.Scan(&xid)
	}))
	err = tx.Commit(ctx, pool)
	return xid, taken, err
}

func save(ctx context.Context, pool *pgxpool.Pool, epoch string, m marks) error {
	return lossy.Exec(ctx, pool, saveSQL, epoch, m.settled, m.probeXID, m.probedAt, m.others.sure, m.others.next, m.dead.sure, m.dead.next)
}

// batch is what one transaction deleted.
type batch struct {
	jobs int
	// filled says that it stopped at its size, and not at the cutoff.
	filled bool
	// last is when the last of its jobs finished, and missed when the first one did that was locked.
	last, missed pgtype.Timestamptz
}

func expire(ctx context.Context, pool *pgxpool.Pool, dead bool, from, cutoff time.Time) (b batch, err error) {
	err = lossy.QueryRow(ctx, pool, expireSQL, dead, from, cutoff, batchRows).Scan(&b.jobs, &b.filled, &b.last, &b.missed, nil)
	return b, err
}
