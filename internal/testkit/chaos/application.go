//go:build unix

package chaos

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
)

const (
	ordersTable = "create table orders (first_job bigint primary key)"
	enqueueSQL  = `select sluice.enqueue(target => $1, key => nullif($2, ''), body => $3::text,
		headers => $4::jsonb, delay => $5, max_attempts => $6)`
)

// transact enqueues an order beside a row of the application's own. It makes one try: an order
// that breaks before its commit is rolled back, and one that breaks during it is in doubt.
func (r *round) transact(ctx context.Context, o *order) error {
	tx, err := r.application.Begin(ctx)
	if err != nil {
		return unlessOutage(err)
	}
	defer func() { _ = tx.Rollback(ctx) }() // A broken connection rolls back too.

	var batch pgx.Batch
	batch.Queue("insert into orders values ($1)", o.first)
	for i := range o.jobs {
		j := &o.jobs[i]
		batch.Queue(enqueueSQL, j.Target, j.Key, string(o.bodies[i]), jobHeaders, j.Delay, j.MaxAttempts).
			QueryRow(func(row pgx.Row) error { return row.Scan(&j.ID) })
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return unlessOutage(err)
	}
	if err := db.Sleep(ctx, o.linger); err != nil || o.rollBack {
		return err
	}
	err = tx.Commit(ctx)
	for i := range o.jobs {
		o.jobs[i].Accepted, o.jobs[i].InDoubt = err == nil, err != nil
	}
	return unlessOutage(err)
}

func unlessOutage(err error) error {
	if err == nil || db.Unavailable(err) {
		return nil
	}
	return fmt.Errorf("the application's transaction: %w", err)
}

// settle decides the orders in doubt as an application would: by its own table.
func (r *round) settle(ctx context.Context, orders []*order) error {
	// The lock waits for any commit that is still on its way.
	if _, err := r.admin.Exec(ctx, "begin; lock table orders in share mode; commit"); err != nil {
		return err
	}
	for _, o := range orders {
		if !o.jobs[0].InDoubt {
			continue
		}
		var committed bool
		if err := r.admin.QueryRow(ctx, "select exists (select from orders where first_job = $1)", o.first).Scan(&committed); err != nil {
			return err
		}
		for i := range o.jobs {
			o.jobs[i].Accepted = committed
		}
	}
	return nil
}
