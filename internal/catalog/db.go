package catalog

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/seal"
)

// sealingMigration is the first whose programs can open a sealed secret.
const sealingMigration = 11

// DB is where things are stored, and the keys to their secrets.
type DB struct {
	Pool *pgxpool.Pool
	Keys seal.Keys
}

// Tx is the transaction of a change to things.
type Tx struct {
	*access.Tx
	Keys seal.Keys
}

// Commit is [access.Change.Commit] with the keys at hand.
func (d DB) Commit(ctx context.Context, change access.Change, work func(Tx) error) error {
	return change.Commit(ctx, d.Pool, func(tx *access.Tx) error { return work(Tx{tx, d.Keys}) })
}

// Sealing returns the keys with which to store secrets. There are none while a dispatcher of a release that can't open
// them has a lease. What is stored in the clear meanwhile is sealed once that has gone.
func (tx Tx) Sealing(ctx context.Context) (keys seal.Keys, err error) {
	if len(tx.Keys) == 0 {
		return nil, nil
	}
	var allCanOpen bool
	if err := tx.QueryRow(ctx, "select sluice.require_dispatchers($1)", sealingMigration).Scan(&allCanOpen); err != nil || !allCanOpen {
		return nil, err
	}
	return tx.Keys, nil
}
