package lease

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
)

const giveUpTimeout = 30 * time.Second

// GiveUp makes dead the jobs that have waited this long while their target was down, with
// the given error. It works in short transactions, and stops if the target comes back.
func (l *Lease) GiveUp(ctx context.Context, target string, waited time.Duration, why string) error {
	lane, after := Lane{Priority: math.MinInt16}, Position{}
	for {
		tx := l.begin(db.Mode{})
		tx.Queue(giveUpSQL, target, waited, why, lane.Key, lane.Priority, after.Due.Std(), after.Job).
			QueryRow(func(row pgx.Row) error { return row.Scan(&lane.Key, &lane.Priority, &after.Due, &after.Job, nil) })
		bounded, cancel := context.WithTimeout(ctx, giveUpTimeout)
		err := tx.Commit(bounded, l.Pool)
		cancel()
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Refuse makes dead, with no attempt, claimed jobs whose target is disabled. If it has been resumed, they stay as they are.
func (l *Lease) Refuse(ctx context.Context, target string, ids []int64) error {
	tx := l.begin(db.Mode{})
	tx.Queue(refuseSQL, target, ids, l.ID)
	return tx.Commit(ctx, l.Pool)
}
