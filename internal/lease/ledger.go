package lease

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
)

// Ledger is one version of the record of how a target's slots are divided. Holders is a
// JSON object with a member for each lease's id, which goes when that lease lapses.
type Ledger struct {
	Target  string
	Version int64
	Holders []byte
}

// Ledgers returns the newest ledgers of the targets.
func (l *Lease) Ledgers(ctx context.Context, targets []string) (ledgers []Ledger, err error) {
	tx := l.begin(db.Mode{Read: true})
	tx.Queue(ledgersSQL, targets).Query(func(rows pgx.Rows) (err error) {
		ledgers, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Ledger])
		return err
	})
	err = tx.Commit(ctx, l.Pool)
	return ledgers, err
}

// WriteLedgers stores each ledger as the version after its own, unless another dispatcher
// got there first or the lease has expired, and reports which it stored.
func (l *Lease) WriteLedgers(ctx context.Context, ledgers []Ledger) (written []bool, err error) {
	targets, versions, holders := make([]string, len(ledgers)), make([]int64, len(ledgers)), make([][]byte, len(ledgers))
	for i, ledger := range ledgers {
		targets[i], versions[i], holders[i] = ledger.Target, ledger.Version, ledger.Holders
	}
	written = make([]bool, len(ledgers))
	tx := l.begin(db.Mode{})
	tx.Queue(writeLedgersSQL, l.ID, targets, versions, holders).Query(db.Each(func(rows pgx.Rows) error {
		var place int
		if err := rows.Scan(&place); err != nil {
			return err
		}
		written[place-1] = true
		return nil
	}))
	if err := tx.Commit(ctx, l.Pool); err != nil {
		return nil, err
	}
	return written, nil
}
