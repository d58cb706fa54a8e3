package lease

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

const pruneBatch = 5000

// Pruner deletes the arrivals that every dispatcher has read. Any number may run at
// once. It keeps a low-water mark, so that it doesn't pass the dead rows again. The zero value is ready.
type Pruner struct {
	epoch string
	mark  uint64
}

// Prune deletes all that it can, in short transactions.
func (p *Pruner) Prune(ctx context.Context, pool *pgxpool.Pool) error {
	for {
		var next Pruner
		var count int
		// What a crash brings back is pruned again in the new epoch.
		tx := db.Begin(db.Mode{Lossy: true})
		tx.Queue(pruneSQL, p.mark, p.epoch, pruneBatch).QueryRow(func(row pgx.Row) error {
			return row.Scan(&next.epoch, &next.mark, &count)
		})
		if err := tx.Commit(ctx, pool); err != nil {
			return err
		}
		if *p = next; count < pruneBatch {
			return nil
		}
	}
}
