package catalog

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/seal"
)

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

// Sealing returns the keys with which to store secrets. There are none until every dispatcher that has a lease
// has had a key. What is stored in the clear meanwhile is sealed once that has gone.
func (tx Tx) Sealing(ctx context.Context) (keys seal.Keys, err error) {
	if len(tx.Keys) == 0 {
		return nil, nil
	}
	var allCanOpen bool
	if err := tx.QueryRow(ctx, "select sluice.may_seal()").Scan(&allCanOpen); err != nil || !allCanOpen {
		return nil, err
	}
	return tx.Keys, nil
}
