// Package db connects to PostgreSQL, runs Sluice's short transactions and migrates the schema.
package db

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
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

var (
	// afterUserinfo splits a URL as pgx does, and captures its hosts and database.
	afterUserinfo = regexp.MustCompile(`^postgres(?:ql)?://(?:[^@/]*@)?([^?]*)`)
	parameterName = regexp.MustCompile(`^[\w.]+$`)
	credentials   = regexp.MustCompile(`(?i)(password|pwd)\s*=|://`)
)

// CheckURL says whether url can be read, without quoting it: it holds a password.
func CheckURL(url string) error {
	_, err := parse(url)
	return err
}

func parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a certificate, key or service file that it names can't be read: %w", file.Err)
	}
	if err != nil || misread(url, &config.ConnConfig.Config) {
		return nil, errors.New("is not a valid PostgreSQL connection string; write it as " +
			"postgres://user:password@host:5432/database, without quotes, and with @ / ? % in a name or password as %40 %2F %3F %25")
	}
	return config, nil
}

// misread reports whether some of the password may have been taken for a host, a user, a database or
// a parameter, all of which connection errors quote. pgx accepts nearly any text that has a "=".
func misread(url string, config *pgconn.Config) bool {
	if match := afterUserinfo.FindStringSubmatch(url); match != nil && strings.Contains(match[1], "@") {
		return true
	}
	quoted := []string{config.Host, config.User, config.Database}
	for _, fallback := range config.Fallbacks {
		quoted = append(quoted, fallback.Host)
	}
	for name, value := range config.RuntimeParams {
		if !parameterName.MatchString(name) || name != "application_name" && strings.Contains(value, "@") {
			return true
		}
		quoted = append(quoted, value)
	}
	return slices.ContainsFunc(quoted, credentials.MatchString)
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
