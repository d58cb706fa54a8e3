// Package pgtest gives tests real PostgreSQL: an empty database each, a server of their own to crash, and a
// proxy that injects faults at the connection. SLUICE_PG_BIN chooses the PostgreSQL programs.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/localpg"
)

// patience bounds every wait but a server's start, which may include a download.
const patience = 30 * time.Second

// shared is the server of the test binary.
var shared struct {
	dir       string // set by Main
	once      sync.Once
	server    *localpg.Server
	err       error
	databases atomic.Int64
}

// Main runs the tests, and then removes the server that Database started, if any:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
func Main(m *testing.M) int {
	var err error
	if shared.dir, err = os.MkdirTemp("", "pgtest-"); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return 1
	}
	code := m.Run()
	if shared.server != nil {
		err = shared.server.Crash() // A checkpoint would be wasted.
	}
	if err = errors.Join(err, os.RemoveAll(shared.dir)); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return max(code, 1)
	}
	return code
}

// Database returns the URL of a new, empty database, which is dropped when the test ends.
// Its server is shared by the test binary, and has fsync and autovacuum off.
func Database(t testing.TB) string {
	t.Helper()
	server := sharedServer(t)
	name := fmt.Sprintf("test_%d", shared.databases.Add(1))
	administer(t, server, "CREATE DATABASE "+name+" TEMPLATE template0")
	t.Cleanup(func() { administer(t, server, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)") })
	return server.URL(name)
}

// BinDir returns the directory of pg_dump, psql and the other programs of Database's server.
func BinDir(t testing.TB) string {
	t.Helper()
	return sharedServer(t).BinDir()
}

// Server starts a server for this test alone, with PostgreSQL's defaults but for settings.
// It is removed when the test ends, whether it is running or not.
func Server(t testing.TB, settings map[string]string) *localpg.Server {
	t.Helper()
	server, err := start(t.TempDir(), settings)
	if err != nil {
		t.Fatalf("start PostgreSQL: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Crash(); err != nil {
			t.Errorf("stop PostgreSQL: %v", err)
		}
	})
	return server
}

// Eventually waits until cond is true. After 30 seconds it fails the test, naming what it waited for.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !cond() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for: %s", patience, what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func sharedServer(t testing.TB) *localpg.Server {
	t.Helper()
	if shared.dir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }")
	}
	shared.once.Do(func() {
		shared.server, shared.err = start(shared.dir, map[string]string{
			"fsync":           "off",
			"autovacuum":      "off",
			"max_connections": "300",
		})
	})
	if shared.err != nil {
		t.Fatalf("start PostgreSQL: %v", shared.err)
	}
	return shared.server
}

func start(dir string, settings map[string]string) (*localpg.Server, error) {
	return localpg.Start(context.Background(), localpg.Options{Dir: dir, BinDir: os.Getenv("SLUICE_PG_BIN"), Settings: settings})
}

// administer runs a statement outside the test's database, and outlives the test's context.
func administer(t testing.TB, server *localpg.Server, statement string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, server.URL("postgres"))
	if err == nil {
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, statement)
	}
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
