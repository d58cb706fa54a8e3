package pgtest_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// suite lets goleak look after Main has stopped the server.
type suite struct{ m *testing.M }

func (s suite) Run() int { return pgtest.Main(s.m) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func scalar[T int | string](t *testing.T, conn *pgx.Conn, sql string) (value T) {
	t.Helper()
	if err := conn.QueryRow(t.Context(), sql).Scan(&value); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return value
}

func TestDatabasesAreSeparate(t *testing.T) {
	for _, name := range []string{"a", "b", "c"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn := connect(t, pgtest.Admin(pgtest.Database(t)))
			execute(t, conn, "CREATE TABLE same_name ()")
			got := scalar[string](t, conn,
				"SELECT concat_ws(' ', current_setting('fsync'), current_setting('autovacuum'), current_setting('max_connections'))")
			if got != "off off 400" {
				t.Errorf("fsync, autovacuum and max_connections are %s", got)
			}
		})
	}
}

func TestDatabaseIsDroppedWhileInUse(t *testing.T) {
	var conn *pgx.Conn
	t.Run("user", func(inner *testing.T) { conn = connect(t, pgtest.Admin(pgtest.Database(inner))) })
	left := scalar[int](t, connect(t, pgtest.Admin(pgtest.Database(t))),
		"SELECT count(*) FROM pg_database WHERE datname = '"+conn.Config().Database+"'")
	if left != 0 {
		t.Error("the database outlived its test")
	}
}

func TestServerIsDurableAndMayEndStopped(t *testing.T) {
	server := pgtest.Server(t, map[string]string{"work_mem": "7MB"})
	got := scalar[string](t, connect(t, server.URL("postgres")), "SELECT current_setting('fsync') || ' ' || current_setting('work_mem')")
	if got != "on 7MB" {
		t.Errorf("fsync and work_mem are %s", got)
	}
	if err := server.Crash(); err != nil {
		t.Fatal(err)
	}
}

func TestBinDirHasClientPrograms(t *testing.T) {
	url := pgtest.Admin(pgtest.Database(t))
	execute(t, connect(t, url), "CREATE TABLE dumped ()")
	dump := exec.Command(filepath.Join(pgtest.BinDir(t), "pg_dump"), url)
	dump.Stderr = os.Stderr
	if out, err := dump.Output(); err != nil || !strings.Contains(string(out), "public.dumped") {
		t.Errorf("pg_dump: %v\n%s", err, out)
	}
}
