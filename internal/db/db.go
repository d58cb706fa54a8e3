// Package db connects to PostgreSQL, runs Sluice's short transactions and migrates the schema.
package db

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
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
	config.AfterConnect = noteIsolation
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
		return inClass(err, "08", "53", "57", "58") || code == "25006"
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}

// refused reports whether connecting failed for a reason that lies in the connection string.
func refused(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	// A parameter's value; the role or password; the database; a parameter's name or the right to connect.
	return connecting && (untrusted || inClass(err, "22", "28", "3D", "42"))
}

func inClass(err error, classes ...string) bool {
	code := Code(err)
	return slices.Contains(classes, code[:min(2, len(code))])
}
