package db_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

var quiet = slog.New(slog.DiscardHandler)

func TestAwaitOutlastsWhatPasses(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// Starting up, too many connections, a standby, a lock, a deadlock, and a fault of ours.
		codes := []string{"57P03", "53300", "25006", "25P03", "55P03", "40P01", "42601"}
		err := db.Await(t.Context(), quiet, func(context.Context) error {
			code := codes[0]
			codes = codes[1:]
			return &pgconn.PgError{Code: code}
		})
		if db.Code(err) != "42601" || strings.Contains(err.Error(), "DATABASE_URL") {
			t.Errorf("got %v, want the last error as it is", err)
		}
	})
}

// untrustedServer agrees to TLS as PostgreSQL does, with a certificate that nobody vouches for.
func untrustedServer(t *testing.T) string {
	t.Helper()
	web := httptest.NewTLSServer(nil)
	web.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			// The client's error is what counts.
			_, _ = conn.Read(make([]byte, 8))
			_, _ = conn.Write([]byte("S"))
			_ = tls.Server(conn, &tls.Config{Certificates: web.TLS.Certificates}).Handshake()
		}
	}()
	return listener.Addr().String()
}

func TestAwaitFailsOnAWrongURL(t *testing.T) {
	t.Parallel()
	url := pgtest.Admin(pgtest.Database(t)) // These are the server's own refusals; a pooler has others.
	admin := open(t, url, 1)
	name := selected[string](t, admin, "select current_database()::text")
	execute(t, admin, "create role "+name+" login password 'hunter2'; revoke connect on database "+name+" from public")
	for url, want := range map[string]string{
		url + "&password=hunter2":                   "password authentication failed",
		url + "&dbname=missing":                     "does not exist",
		url + "&shema=public":                       "unrecognized configuration parameter",
		url + "&statement_timeout=soon":             "invalid value",
		url + "&user=" + name + "&password=hunter2": "permission denied",
		"postgres://u:hunter2@" + untrustedServer(t) + "/app?sslmode=verify-full": "certificate",
	} {
		pool, tries := open(t, url, 1), 0
		err := db.Await(t.Context(), quiet, func(ctx context.Context) error {
			if tries++; tries > 1 {
				return errors.New("tried again")
			}
			return pool.Ping(ctx)
		})
		if err == nil || !strings.HasPrefix(err.Error(), "DATABASE_URL: ") ||
			!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want DATABASE_URL and %q, without the password", err, want)
		}
	}
}

func TestAwaitLeavesASilentConnection(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	pool := open(t, proxy.URL(), 2)
	proxy.Intercept([]byte("server_version_num"), pgtest.StallAnswer)
	tries := 0
	err := db.Await(t.Context(), quiet, func(ctx context.Context) error {
		tries++
		_, err := db.Migrate(ctx, pool)
		return err
	})
	if err != nil || tries < 2 {
		t.Errorf("got %v after %d tries, want success at a later one", err, tries)
	}
}
