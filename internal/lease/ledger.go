package lease

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
)

// Ledger is one version of the record of how a target's slots are divided. Shares is a
// JSON object with a member for each lease's id, which goes when that lease lapses.
type Ledger struct {
	Target  string
	Version int64
	Shares  []byte
	// Outage is JSON too, or nil.
	Outage []byte
	// LastStart is when a former leader last started a request, by our clock. Zero, in a write, leaves it as it is.
	LastStart time.Time
}

// Ledgers returns the newest ledgers of the targets.
func (p *Poller) Ledgers(ctx context.Context, targets []string) (ledgers []Ledger, err error) {
	tx := p.lease.begin(db.Mode{Read: true})
	tx.Queue(ledgersSQL, targets).Query(db.Each(func(rows pgx.Rows) error {
		var ledger Ledger
		var lastStart dbtime.Time
		err := rows.Scan(&ledger.Target, &ledger.Version, &ledger.Shares, &ledger.Outage, &lastStart)
		ledger.LastStart = p.ours(lastStart)
		ledgers = append(ledgers, ledger)
		return err
	}))
	err = tx.Commit(ctx, p.lease.Pool)
	return ledgers, err
}

// WriteLedgers stores each ledger as the version after its own, unless another dispatcher
// got there first or the lease has expired, and reports which it stored.
func (l *Lease) WriteLedgers(ctx context.Context, ledgers []Ledger) (written []bool, err error) {
	n := len(ledgers)
	targets, versions, ages := make([]string, n), make([]int64, n), make([]pgtype.Int8, n)
	holders, outages := make([][]byte, n), make([][]byte, n)
	for i, ledger := range ledgers {
		targets[i], versions[i], holders[i], outages[i] = ledger.Target, ledger.Version, ledger.Shares, ledger.Outage
		ages[i] = pgtype.Int8{Int64: time.Since(ledger.LastStart).Microseconds(), Valid: !ledger.LastStart.IsZero()}
	}
	written = make([]bool, len(ledgers))
	tx := l.begin(db.Mode{})
	tx.Queue(writeLedgersSQL, l.ID, targets, versions, holders, outages, ages).Query(db.Each(func(rows pgx.Rows) error {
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
