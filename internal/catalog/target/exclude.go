package target

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sluice/sluice/internal/db"
)

// changesLock is "targets" in ASCII.
const changesLock = 0x74617267657473

// Exclude waits for the changes to targets that users have under way, and keeps others out until tx ends.
// It is for a transaction that changes many. Enqueues and deliveries go on.
func Exclude(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, "select pg_advisory_xact_lock($1)", changesLock)
	return err
}

// BetweenDocuments runs change in a transaction that comes wholly before or after any that calls Exclude.
func BetweenDocuments(ctx context.Context, pool *pgxpool.Pool, change func(pgx.Tx) error) error {
	return db.Interact(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "select pg_advisory_xact_lock_shared($1)", changesLock); err != nil {
			return err
		}
		return change(tx)
	})
}
