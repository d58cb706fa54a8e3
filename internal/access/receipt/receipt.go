// Package receipt remembers for a day what each form of the console did, so that a form that is sent twice acts once.
package receipt

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

//go:embed claim.sql
var claimSQL string

// Claim makes a receipt, and reports whether it is the first with this id. If an earlier form has acted, page is where it led.
func Claim(ctx context.Context, pool *pgxpool.Pool, id []byte) (first bool, page *string, err error) {
	tx := db.Begin(db.Mode{})
	tx.Queue(claimSQL, id).QueryRow(func(row pgx.Row) error { return row.Scan(&first, &page) })
	err = tx.Commit(ctx, pool)
	return first, page, err
}

// Complete records the page that the form led to, and the notice on it.
func Complete(ctx context.Context, pool *pgxpool.Pool, id []byte, page, notice string) error {
	tx := db.Begin(db.Mode{})
	tx.Queue("update sluice.form_receipts set leads_to = $2, notice = $3 where id = $1", id, page, notice)
	return tx.Commit(ctx, pool)
}

// Withdraw deletes the receipt of a form that changed nothing, so that it may be sent again.
func Withdraw(ctx context.Context, pool *pgxpool.Pool, id []byte) error {
	tx := db.Begin(db.Mode{})
	tx.Queue("delete from sluice.form_receipts where id = $1", id)
	return tx.Commit(ctx, pool)
}

// Notice returns a receipt's notice, or "" if there is none.
func Notice(ctx context.Context, pool *pgxpool.Pool, id []byte) (notice string, err error) {
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue("select coalesce((select notice from sluice.form_receipts where id = $1), '')", id).
		QueryRow(func(row pgx.Row) error { return row.Scan(&notice) })
	err = tx.Commit(ctx, pool)
	return notice, err
}
