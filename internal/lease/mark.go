package lease

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
)

// MarkKind says what a Mark means.
type MarkKind string

// A hold stops deliveries. A rate mark says when a slow rate's bucket was empty.
const (
	TargetHold MarkKind = "target hold"
	KeyHold    MarkKind = "key hold"
	RateMark   MarkKind = "rate"
)

// Mark is something that every dispatcher must know of a target, or of one of its keys,
// for a while. Its times are by our clock. Each conversion errs on the late side.
type Mark struct {
	Target string    `json:"target"`
	Key    string    `json:"key"`
	Kind   MarkKind  `json:"kind"`
	Until  time.Time `json:"until"`
	// Status is that of the answer which asked for a hold.
	Status  int       `json:"status"`
	EmptyAt time.Time `json:"empty_at"`
}

// WriteMarks stores marks, which then come to every dispatcher as news.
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

// Marks returns the marks of the targets that have not ended.
func (f *Feed) Marks(ctx context.Context, targets []string) (marks []Mark, err error) {
	tx := f.lease.begin(db.Mode{Read: true})
	tx.Queue(marksSQL, targets).QueryRow(func(row pgx.Row) error { return row.Scan(&marks) })
	err = tx.Commit(ctx, f.lease.Pool)
	f.convert(marks)
	return marks, err
}

// convert changes the marks' times from the database's clock to ours.
func (f *Feed) convert(marks []Mark) {
	for i, m := range marks {
		marks[i].Until, marks[i].EmptyAt = f.ours(m.Until), f.ours(m.EmptyAt)
	}
}
