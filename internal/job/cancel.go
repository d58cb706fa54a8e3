package job

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
)

// cancelTimeout outlasts the default lease, after which a dispatcher that has died can start nothing.
const cancelTimeout = 20 * time.Second

// awaitCancels returns once no dispatcher can start any of these canceled jobs. It holds no connection between its looks.
func awaitCancels(ctx context.Context, pool *pgxpool.Pool, ids []int64) error {
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	for pause := 5 * time.Millisecond; len(ids) > 0; pause = min(2*pause, 200*time.Millisecond) {
		batch, pending := ids[:min(len(ids), bulkBatch)], true
		err := step(ctx, func(ctx context.Context) error {
			tx := db.Begin(db.Mode{Read: true})
			tx.Queue("select sluice.cancels_pending($1)", batch).QueryRow(func(row pgx.Row) error { return row.Scan(&pending) })
			return tx.Commit(ctx, pool)
		})
		switch {
		case err != nil:
		case pending:
			err = db.Sleep(ctx, pause)
		default:
			ids = ids[len(batch):]
		}
		if err != nil {
			return problem.Busy.Errorf("the cancel is stored, but it is not known to have reached a dispatcher, " +
				"which may still start a job that it had claimed; cancel again to wait for it")
		}
	}
	return nil
}
