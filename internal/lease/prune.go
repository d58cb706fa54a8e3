package lease

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

const pruneBatch = 5000

// Pruner deletes the arrivals that every dispatcher has read, and the marks that have ended. Any number may
// run at once. It keeps low-water marks, so that it doesn't pass the dead rows again. The zero value is ready.
type Pruner struct {
	// arrivalsBelow holds in the epoch of leases.
	leases        leaseMark
	arrivalsBelow uint64
	marksBefore   time.Time
}

// Prune deletes all that it can, in short transactions.
func (p *Pruner) Prune(ctx context.Context, pool *pgxpool.Pool) error {
	for {
		var next Pruner
		var arrivals, marks int
		// What a crash brings back is pruned again, in the new epoch or at the next start.
		tx := db.Begin(db.Mode{Lossy: true})
		tx.Queue(pruneSQL, p.arrivalsBelow, p.leases.epoch, pruneBatch, p.leases.since).QueryRow(func(row pgx.Row) error {
			return row.Scan(&next.leases.epoch, &next.leases.since, &next.arrivalsBelow, &arrivals)
		})
		tx.Queue(pruneMarksSQL, p.marksBefore, pruneBatch).QueryRow(func(row pgx.Row) error {
			return row.Scan(&next.marksBefore, &marks)
		})
		if err := tx.Commit(ctx, pool); err != nil {
			return err
		}
		*p = next
		if max(arrivals, marks) < pruneBatch {
			return nil
		}
	}
}
