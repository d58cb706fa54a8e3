// Package pgtest gives tests real PostgreSQL: an empty database each, a server of their own to crash, and a
// proxy that injects faults at the connection. SLUICE_PG_BIN chooses the PostgreSQL programs, and
// SLUICE_TEST_DATABASE the [Profile].
package pgtest

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/localpg"
)

// patience bounds every wait but a server's start, which may include a download. It is under
// the minute after which a dispatcher looks at a target anyway, so that a lost wake-up fails a test.
const patience = 55 * time.Second

// Parallel is how many tests run at once. Most wait for a server far longer than they compute.
// A package whose tests do little else may raise it before it calls Main.
var Parallel = min(3*runtime.GOMAXPROCS(0), 8)

// shared is the server of the test binary.
var shared struct {
	dir  string // set by Main
	once sync.Once
	site *site
	err  error
}

// Main runs the tests, and then removes the server that Database started, if any:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
func Main(m *testing.M) int {
	// The command line, which is read later, still wins.
	err := flag.Set("test.parallel", strconv.Itoa(Parallel))
	if err == nil {
		shared.dir, err = os.MkdirTemp("", "pgtest-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return 1
	}
	code := m.Run()
	if shared.site != nil {
		err = shared.site.close()
	}
	if err = errors.Join(err, os.RemoveAll(shared.dir)); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return max(code, 1)
	}
	return code
}

// Database returns the URL of a new, empty database, which is dropped when the test ends.
// Its server is shared by the test binary, and has fsync and autovacuum off.
//
// The URL is for the code under test, and follows the chosen Profile. For the test's own statements, see Admin.
func Database(t testing.TB) string {
	t.Helper()
	return chosen(t).Database(t)
}

// Installed is Database with Sluice's schema in place. It is a copy, which takes a fraction of the time that the migrations do.
func Installed(t testing.TB) string {
	t.Helper()
	return chosen(t).database(t, true)
}

// Slow leaves a test out of "go test -short", which is for those that need no server and no build.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that start PostgreSQL or another program")
	}
}

// DatabaseOn is Database on a server of the test's own.
func DatabaseOn(t testing.TB, server *localpg.Server) string {
	t.Helper()
	return chosen(t).DatabaseOn(t, server)
}

// BinDir returns the directory of pg_dump, psql and the other programs of Database's server.
func BinDir(t testing.TB) string {
	t.Helper()
	return sharedSite(t).server.BinDir()
}

// Server starts a server for this test alone, with PostgreSQL's defaults but for settings.
// It is removed when the test ends, whether it is running or not.
func Server(t testing.TB, settings map[string]string) *localpg.Server {
	t.Helper()
	return own(t, localpg.Options{Settings: settings})
}

// Standby starts a streaming standby of a Server. It also returns the URL on it of a database that DatabaseOn made on the primary.
func Standby(t testing.TB, primary *localpg.Server, databaseURL string) (standby *localpg.Server, url string) {
	t.Helper()
	standby = own(t, localpg.Options{Primary: primary, Settings: map[string]string{"fsync": "off"}})
	_, database := locate(databaseURL)
	return standby, chosen(t).url(t, siteOf(t, standby), database)
}

func own(t testing.TB, options localpg.Options) *localpg.Server {
	t.Helper()
	needsMain(t)
	options.Dir = t.TempDir()
	if options.Primary == nil {
		if err := copySeed(options.Dir); err != nil {
			t.Fatalf("make a cluster: %v", err)
		}
	}
	s, err := startSite(options)
	if err != nil {
		t.Fatalf("start PostgreSQL: %v", err)
	}
	t.Cleanup(func() {
		if err := s.close(); err != nil {
			t.Errorf("stop PostgreSQL: %v", err)
		}
	})
	return s.server
}

// Eventually waits until cond is true. After 55 seconds it fails the test, naming what it waited for.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	// The pause grows, so that a long wait doesn't take the processor from what it waits for.
	for pause := time.Millisecond; !cond(); pause = min(pause+time.Millisecond, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for: %s", patience, what)
		}
		time.Sleep(pause)
	}
}

func needsMain(t testing.TB) {
	t.Helper()
	Slow(t)
	if shared.dir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }")
	}
}

func sharedSite(t testing.TB) *site {
	t.Helper()
	needsMain(t)
	shared.once.Do(func() {
		shared.site, shared.err = startSite(localpg.Options{Dir: shared.dir, Settings: map[string]string{
			"fsync":           "off",
			"autovacuum":      "off",
			"max_connections": "400",
		}})
	})
	if shared.err != nil {
		t.Fatalf("start PostgreSQL: %v", shared.err)
	}
	return shared.site
}
