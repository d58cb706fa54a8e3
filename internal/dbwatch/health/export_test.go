package health

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// NewSampler returns one step of Run.
func NewSampler(pool *pgxpool.Pool, config Config) func(context.Context) (time.Duration, error) {
	return newSampler(pool, config).step
}

// ExpireGauges makes the published sample stale.
func ExpireGauges() { published.Load().latest.Store(nil) }
