package lease

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/db"
)

// MarkKind says what a Mark means.
type MarkKind string

// A hold stops deliveries. A rate mark says when a slow rate's bucket was empty. A cancel names a job that must not start.
const (
	TargetHold MarkKind = "target hold"
	KeyHold    MarkKind = "key hold"
	RateMark   MarkKind = "rate"
	Cancel     MarkKind = "cancel"
)

// Mark is something that other dispatchers must know of a target, or of one of its keys,
// for a while. Its times are by our clock. Each conversion errs on the late side.
type Mark struct {
	Target string    `json:"target"`
	Key    string    `json:"key"`
	Kind   MarkKind  `json:"kind"`
	Until  time.Time `json:"until"`
	// Status is that of the answer which asked for a hold.
	Status  int       `json:"status"`
	EmptyAt time.Time `json:"-"`
	Job     int64     `json:"job_id"`
}

// WriteMarks stores marks. The holds among them come to every dispatcher as news.
func (l *Lease) WriteMarks(ctx context.Context, marks []Mark) error {
	var targets, keys, kinds []string
	var statuses []int16
	var untils, empties []int64
	now := time.Now()
	for _, m := range marks {
		targets, keys, kinds = append(targets, m.Target), append(keys, m.Key), append(kinds, string(m.Kind))
		statuses = append(statuses, int16(m.Status))
		untils, empties = append(untils, m.Until.Sub(now).Microseconds()), append(empties, m.EmptyAt.Sub(now).Microseconds())
	}
	tx := l.begin(db.Mode{})
	tx.Queue(writeMarksSQL, targets, keys, kinds, statuses, untils, empties)
	return tx.Commit(ctx, l.Pool)
}

// Marks returns those that have not ended: the holds of some targets, and the rate marks of others.
func (f *Feed) Marks(ctx context.Context, holdsOf, ratesOf []string) (marks []Mark, err error) {
	targets := slices.Concat(holdsOf, holdsOf, ratesOf)
	kinds := slices.Concat(slices.Repeat([]MarkKind{TargetHold}, len(holdsOf)),
		slices.Repeat([]MarkKind{KeyHold}, len(holdsOf)), slices.Repeat([]MarkKind{RateMark}, len(ratesOf)))
	tx := f.lease.begin(db.Mode{Read: true})
	tx.Queue(marksSQL, targets, kinds).Query(db.Each(func(rows pgx.Rows) error {
		var m Mark
		var emptyAt pgtype.Timestamptz
		err := rows.Scan(&m.Target, &m.Key, &m.Kind, &m.Until, &emptyAt)
		m.Until, m.EmptyAt = f.ours(m.Until), f.ours(emptyAt.Time)
		marks = append(marks, m)
		return err
	}))
	err = tx.Commit(ctx, f.lease.Pool)
	return marks, err
}

// HeedCancels tells whoever canceled these jobs that none of them will start under this lease.
func (l *Lease) HeedCancels(ctx context.Context, jobs []int64) error {
	tx := l.begin(db.Mode{Lossy: true})
	tx.Queue(heedCancelsSQL, l.ID, jobs)
	return tx.Commit(ctx, l.Pool)
}
