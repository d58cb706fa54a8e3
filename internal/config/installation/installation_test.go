package installation_test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/config/installation"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
	"github.com/sluice/sluice/sql"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func values(retention, dead, maxBody string) string {
	return fmt.Sprintf("SLUICE_RETENTION=%s, SLUICE_DEAD_RETENTION=%s, SLUICE_MAX_BODY=%s, SLUICE_AUDIT_RETENTION=365d", retention, dead, maxBody)
}

// upgraded starts an API on a database that was made with the first 9 migrations, and whose last API had a limit of 4 MiB.
func upgraded(t *testing.T) *sluicetest.Cluster {
	t.Helper()
	return upgradedAfter(t, "")
}

// upgradedAfter runs some SQL before the upgrade.
func upgradedAfter(t *testing.T, before string) *sluicetest.Cluster {
	t.Helper()
	url := pgtest.Database(t)
	script := []string{`begin; set local search_path = pg_catalog; create schema sluice;
		create table sluice.migrations (version integer primary key, name text not null,
			oldest_program integer not null, applied_at timestamptz not null default now());
		insert into sluice.migrations select n, '', 0 from generate_series(1, 9) n;`}
	files, err := fs.Glob(sql.Migrations, "migrations/000*")
	must(t, err)
	for _, file := range files {
		text, err := sql.Migrations.ReadFile(file)
		must(t, err)
		script = append(script, string(text))
	}
	pool, err := db.Open(url, "test", 1)
	must(t, err)
	defer pool.Close()
	_, err = pool.Exec(t.Context(), strings.Join(script, "\n")+before+"update sluice.settings set max_body = 4 << 20; commit")
	must(t, err)
	return sluicetest.NewOn(t, url)
}

// finished is SQL that adds a job which ended this long ago.
func finished(state, ago string) string {
	return fmt.Sprintf(`
		with job as (
			insert into sluice.jobs (id, created_at, nonce, priority, target, key, body)
			values (nextval('sluice.job_ids'), now(), gen_random_uuid(), 0, 't', '', '') returning id
		)
		insert into sluice.finished (job_id, finished_at, state, target)
		select id, now() - interval '%s', '%s', case when '%[2]s' <> 'succeeded' then 't' end from job;`, ago, state)
}

// stats is SQL that adds a dispatcher's report of this long ago.
func stats(ago, version string) string {
	return fmt.Sprintf(`insert into sluice.pulses
			(at, dispatcher, span, claims, claimed, succeeded, retried, died, interrupted, open, max_open, version)
		values (now() - interval '%s', 1, '5 s', 0, 0, 0, 0, 0, 0, 0, 1, %s);`, ago, version)
}

// sweep starts a program with a dispatcher in it, and stops it after a turn of retention. It returns the program's output.
func sweep(c *sluicetest.Cluster, start func() *sluicetest.Service) string {
	c.Execute("update sluice.retention set epoch = null")
	service := start()
	c.AwaitCount(1, "select count(*) from sluice.retention where not busy and epoch = (select epoch from sluice.current_epoch)")
	service.Stop()
	return service.Output.String()
}

func TestAProcessOnTheDefaultsKeepsHistory(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		start func(*testing.T) *sluicetest.Cluster
		want  string
	}{
		"stored": {func(t *testing.T) *sluicetest.Cluster {
			return sluicetest.New(t, "SLUICE_RETENTION=90d", "SLUICE_DEAD_RETENTION=365d")
		}, values("90d", "365d", "1MiB")},
		"upgraded": {upgraded, values("unknown", "unknown", "4MiB")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := tt.start(t)
			c.Execute(finished("succeeded", "60 days") + finished("dead", "60 days"))
			for _, start := range []func() *sluicetest.Service{
				func() *sluicetest.Service { return c.Dispatcher("SLUICE_RETENTION=", "SLUICE_DEAD_RETENTION= ") },
				func() *sluicetest.Service {
					return sluicetest.Start(t, app.CLI, []string{"dev"}, "DATABASE_URL="+c.DatabaseURL)
				},
			} {
				if output := sweep(c, start); !strings.Contains(output, tt.want) {
					t.Errorf("want %s in:\n%s", tt.want, output)
				}
				if n := c.Count("select count(*) from sluice.jobs"); n != 2 {
					t.Fatalf("%d of 2 jobs are left", n)
				}
			}

			must(t, app.CLI(t.Context(), app.Process{
				Args: []string{"migrate"}, Environ: []string{"DATABASE_URL=" + c.DatabaseURL, "SLUICE_RETENTION=30d"}, Stdout: io.Discard,
				Stderr: io.Discard,
			}))
			sweep(c, func() *sluicetest.Service { return c.Dispatcher() })
			if c.Count("select count(*) from sluice.jobs") != 1 || c.Count("select count(*) from sluice.finished where state = 'dead'") != 1 {
				t.Error("want only the dead job left once 30d is stored for the others")
			}
		})
	}
}

func TestAnUnknownPeriodGetsItsDefaultOnlyWhenThatIsSafe(t *testing.T) {
	t.Parallel()
	c := upgraded(t)
	pool, err := db.Open(c.DatabaseURL, "test", 1)
	must(t, err)
	defer pool.Close()
	for _, tt := range []struct{ name, state, retention, dead string }{
		{"no dispatcher has reported", "", "unknown", "unknown"},
		{"one of the previous release runs", stats("1 min", "null") + stats("0", "'new'"), "unknown", "unknown"},
		{
			"it has gone", stats("11 min", "null") + stats("0", "'new'") + finished("succeeded", "7 days 20 min") + finished("dead", "29 days"),
			"7d", "30d",
		},
		{"a job has outlived one default", stats("0", "'new'") + finished("canceled", "8 days") + finished("dead", "8 days"), "unknown", "30d"},
		{"or the other", stats("0", "'new'") + finished("dead", "31 days"), "7d", "unknown"},
		{"one period is stored", stats("0", "'new'") + "update sluice.settings set retention = '90 days'", "90d", "30d"},
	} {
		c.Execute("delete from sluice.pulses; delete from sluice.finished; " +
			"update sluice.settings set retention = null, dead_retention = null;" + tt.state)
		got, err := installation.SettleOnce(t.Context(), pool)
		if want := values(tt.retention, tt.dead, "4MiB"); err != nil || got.String() != want {
			t.Errorf("%s: got %v (%v), want %s", tt.name, got, err, want)
		}
	}
	c.Execute("update sluice.settings set retention = null")
	c.Dispatcher()
	c.AwaitCount(1, "select count(*) from sluice.settings where retention = '7 days'")
}

func TestAYoungInstallationKeepsALongPeriodThatItHasNotStored(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ others, dead, want string }{
		"90d and the default":            {"now() - interval '90 days'", "now() - interval '30 days 10 min'", values("unknown", "30d", "4MiB")},
		"a mark yet to be moved, and 1y": {"'0001-01-01'", "now() - interval '365 days'", values("7d", "unknown", "4MiB")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := upgradedAfter(t, fmt.Sprintf("update sluice.retention set epoch = 'e', taken_at = now(), others_next = %s, dead_next = %s;",
				tt.others, tt.dead))
			c.Execute(finished("succeeded", "3 days") + stats("0", "'new'"))
			pool, err := db.Open(c.DatabaseURL, "test", 1)
			must(t, err)
			defer pool.Close()
			if got, err := installation.SettleOnce(t.Context(), pool); err != nil || got.String() != tt.want {
				t.Errorf("got %v (%v), want %s", got, err, tt.want)
			}
		})
	}
}

func TestEveryAPIFollowsTheStoredBodyLimit(t *testing.T) {
	t.Parallel()
	first := sluicetest.New(t)
	first.API.WantLog(values("7d", "30d", "1MiB"))
	first.Target("t", "https://example.com/", "")
	const route, eleven = "/v1/targets/t/jobs", "12345678901"
	first.Call(http.StatusAccepted, http.MethodPost, route, eleven)

	sluicetest.NewOn(t, first.DatabaseURL, "SLUICE_MAX_BODY=10").API.WantLog("changed the stored settings")
	// This is how the previous release's API starts, on its defaults.
	first.Execute("update sluice.settings set max_body = 1048576 where only_row and max_body <> 1048576")
	sluicetest.NewOn(t, first.DatabaseURL, "SLUICE_MAX_BODY=").Call(http.StatusRequestEntityTooLarge, http.MethodPost, route, eleven)
	if _, err := first.DB.Exec(t.Context(), "select sluice.enqueue('t', '"+eleven+"')"); err == nil ||
		!strings.Contains(err.Error(), "over the limit of 10 ") {
		t.Errorf("sluice.enqueue gave %v", err)
	}
	pgtest.Eventually(t, "the first API to follow", func() bool {
		answer, err := first.Try(http.MethodPost, route, eleven)
		return err == nil && answer.Status == http.StatusRequestEntityTooLarge
	})
}
