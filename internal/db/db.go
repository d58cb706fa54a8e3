// Package db connects to PostgreSQL, runs Sluice's short transactions and migrates the schema.
package db

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 3 * time.Second
	pingTimeout    = time.Second
)

// Open returns a pool of at most conns connections. It connects on first use.
func Open(url, application string, conns int) (*pgxpool.Pool, error) {
	config, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	config.MaxConns = int32(conns)
	config.PingTimeout = pingTimeout
	config.MaxConnLifetimeJitter = config.MaxConnLifetime / 10
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	fitSessions(config, strings.Contains(url, "default_query_exec_mode"))
	dropDeadConnections(config)
	params := config.ConnConfig.RuntimeParams
	params["client_encoding"] = "UTF8"
	if params["application_name"] == "" {
		params["application_name"] = application
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// Ready returns an error unless the database answers and takes writes.
func Ready(ctx context.Context, pool *pgxpool.Pool) error {
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		var state string
		if err := conn.QueryRow(ctx, "show transaction_read_only").Scan(&state); err != nil || state == "off" {
			return err
		}
		// The next connection may reach the new primary.
		return errors.Join(errors.New("the database is read-only"), conn.Conn().Close(ctx))
	})
}
