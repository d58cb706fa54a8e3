// Package db connects to PostgreSQL, runs Sluice's short transactions and migrates the schema.
package db

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 3 * time.Second
	pingTimeout    = time.Second
)

// CheckURL says whether url can be read, without quoting it: it holds a password.
func CheckURL(url string) error {
	_, err := parse(url)
	return err
}

func parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		return config, nil
	}
	const example = "write it as postgres://user:password@host:5432/database"
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a file that it names can't be read: %w", file)
	}
	return nil, errors.New("is not a valid PostgreSQL connection string; " + example)
}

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
	params := config.ConnConfig.RuntimeParams
	params["client_encoding"] = "UTF8"
	if params["application_name"] == "" {
		params["application_name"] = application
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// Code returns the SQLSTATE of err, or "" if the server did not raise it.
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// LockTimedOut reports whether a transaction gave up waiting for a lock. It wrote nothing.
func LockTimedOut(err error) bool { return Code(err) == "55P03" }

// Unavailable reports whether err means that the database is away, overloaded or
// read-only, and not that it objects to the statement. A write may have committed all the same.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if code := Code(err); code != "" {
		// Connection trouble, lack of resources, shutdown, I/O errors; a standby.
		return slices.Contains([]string{"08", "53", "57", "58"}, code[:min(2, len(code))]) || code == "25006"
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}

// refused reports whether the server turned down the role, the password or the database's name.
func refused(err error) bool {
	code := Code(err)
	return strings.HasPrefix(code, "28") || code == "3D000"
}
