package db

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A wake-up tells idle dispatchers to poll now. It is only a hint: they poll anyway.

const (
	wakeChannel = "sluice_wake"
	wakeTimeout = 2 * time.Second
	// A listener that has heard nothing for this long checks its connection.
	listenerPing = 30 * time.Second
)

// ErrPooler means that the connection goes through a pooler, where LISTEN would
// leave its notifications to whichever client has the server's connection next.
var ErrPooler = errors.New("the database is behind a pooler")

// Wake sends a wake-up. It has a transaction of its own, because those that notify commit one at a time.
func Wake(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	return Mode{Lossy: true}.Exec(ctx, pool, "notify "+wakeChannel)
}

// Listen calls woken for each wake-up, on a connection beside the pool's, until that fails or ctx ends.
func Listen(ctx context.Context, pool *pgxpool.Pool, woken func()) error {
	config := pool.Config().ConnConfig
	cancelOnlyDirectly(config)
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	within := func(d time.Duration, fn func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return fn(ctx)
	}

	err = within(wakeTimeout, func(ctx context.Context) error {
		pooled, err := behindPooler(ctx, conn)
		if err != nil || pooled {
			return cmp.Or(err, ErrPooler)
		}
		_, err = conn.Exec(ctx, "listen "+wakeChannel)
		return err
	})
	for err == nil {
		err = within(listenerPing, func(ctx context.Context) error {
			_, err := conn.WaitForNotification(ctx)
			return err
		})
		if err == nil {
			woken()
		} else if errors.Is(err, context.DeadlineExceeded) {
			err = within(wakeTimeout, conn.Ping)
		}
	}
	return err
}
