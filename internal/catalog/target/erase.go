package target

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/expire.sql
	expireSQL string
	//go:embed sql/awaited.sql
	awaitedSQL string
	//go:embed sql/erase.sql
	eraseSQL string
	//go:embed sql/unawaited.sql
	unawaitedSQL string
)

const (
	// keepFor is how long a tombstone waits for transactions that were enqueuing as its target was deleted.
	keepFor    = 24 * time.Hour
	eraseEvery = time.Hour
	// eraseTimeout allows for reading the whole queue.
	eraseTimeout = 10 * time.Minute
)

// keepErasing is not a db.Repeat, since a failed round is not worth trying again soon.
func keepErasing(ctx context.Context, pool *pgxpool.Pool, trouble *db.ErrorLog) {
	// The first round comes early, for dispatchers that never last an hour.
	for pause := time.Minute; db.Sleep(ctx, pause) == nil; pause = eraseEvery {
		if err := Erase(ctx, pool); err != nil {
			trouble.Report("erasing retired targets", err)
		}
	}
}

// Erase makes plain tombstones of those that have waited long enough, unless an unfinished job may yet need them.
func Erase(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, eraseTimeout)
	defer cancel()
	var expired, awaited []string
	var renewed time.Time
	err := db.Durable.QueryRow(ctx, pool, expireSQL, keepFor).Scan(&expired, &renewed)
	if err != nil || len(expired) == 0 {
		return err
	}
	if err := db.Reading.QueryRow(ctx, pool, awaitedSQL).Scan(&awaited); err != nil {
		return err
	}
	return db.Durable.Exec(ctx, pool, eraseSQL+unawaitedSQL, expired, renewed, awaited)
}
