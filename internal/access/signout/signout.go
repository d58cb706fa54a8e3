// Package signout remembers the console's sessions that were ended before their time.
package signout

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

//go:embed record.sql
var recordSQL string

// Record ends a session that would have lasted until ends.
func Record(ctx context.Context, pool *pgxpool.Pool, session string, ends time.Time) error {
	return db.Durable.Exec(ctx, pool, recordSQL, session, ends)
}

// Recorded reports whether a session has been signed out of.
func Recorded(ctx context.Context, pool *pgxpool.Pool, session string) (over bool, err error) {
	err = db.Reading.QueryRow(ctx, pool, "select exists (select from sluice.sign_outs where session = $1)", session).Scan(&over)
	return over, err
}
