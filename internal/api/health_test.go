package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/dbwatch/health"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func (c cluster) health() health.Report {
	c.t.Helper()
	return sluicetest.Decode[health.Report](c.t, c.Call(http.StatusOK, get, "/v1/health", "", "Authorization", "Bearer "+sluicetest.MetricsToken))
}

func TestAnIdleSluiceOnADefaultServerIsHealthy(t *testing.T) {
	t.Parallel()
	c := startOn(t, pgtest.DatabaseOn(t, pgtest.Server(t, nil)))
	c.Dispatcher()
	report := c.health()
	var checks []string
	for _, f := range report.Findings {
		checks = append(checks, f.Check)
	}
	const want = "database horizon dead_tuples table_size autovacuum transaction_id_age timeouts visibility dispatchers backlog oldest_due claim_time breakers schedules budgets settings secrets"
	if report.Status != health.OK || strings.Join(checks, " ") != want {
		t.Errorf("got %+v", report)
	}
	c.refuses(http.StatusForbidden, "this needs a metrics", get, "/v1/health", "", "Authorization", "Bearer "+sluicetest.EnqueueToken)
	c.refuses(http.StatusUnauthorized, "send a valid token", get, "/v1/health", "", "Authorization", "")
}

func TestHealthIsCriticalWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	c := startOn(t, proxy.URL())
	away := func() bool {
		report := c.health()
		return report.Status == health.Critical && len(report.Findings) == 1 && strings.Contains(report.Findings[0].Detail, "does not answer")
	}
	proxy.Silence()
	if !away() {
		t.Errorf("got %+v", c.health())
	}
	proxy.Cut()
	starting := sluicetest.Start(t, app.API, nil, "DATABASE_URL="+proxy.URL(),
		"SLUICE_ADMIN_TOKENS="+sluicetest.AdminToken, "SLUICE_METRICS_TOKENS="+sluicetest.MetricsToken)
	if c.URL = starting.URL(); !away() {
		t.Errorf("from an API that is not ready: %+v", c.health())
	}
	proxy.Restore()
	pgtest.Eventually(t, "the database to be back", func() bool { return !away() })
}

func TestADatabaseThatCannotStoreIsNamedByThe503AndByHealth(t *testing.T) {
	t.Parallel()
	c := start(t)
	database := func() health.Finding { return c.health().Findings[0] }
	for code, cause := range map[string]string{
		"53100": "the database's disk is full", "53200": "the database is out of memory", "53400": "the database has reached a limit",
		"58030": "the database can't read or write its files", "25006": "the database is read-only",
	} {
		// Smaller writes, such as the samples, still fit.
		c.Execute(`create function public.refuse() returns trigger language plpgsql as $$ begin raise 'canary' using errcode = '` + code + `'; end $$;
			create trigger refuse before insert on sluice.jobs execute function public.refuse();
			create trigger refuse before update on sluice.targets execute function public.refuse()`)
		for _, route := range [][3]string{
			{post, "/v1/jobs", keyed("k")}, {post, "/v1/jobs", array(keyedJobs(100)...)}, {post, rawRoute}, {post, "/v1/targets/email/pause"},
		} {
			answer := c.refuses(http.StatusServiceUnavailable, cause, route[0], route[1], route[2])
			contains(t, answer.Body, "; nothing was stored")
			equal(t, "the server's own words", strings.Contains(answer.Body, "canary"), false)
		}
		pgtest.Eventually(t, "health to say that "+cause, func() bool {
			f := database()
			return f.Status == health.Critical && strings.Contains(f.Detail, cause)
		})
		c.Execute("drop function public.refuse cascade")
	}
	equal(t, "jobs", c.Count(countJobs), 0)

	c.Enqueue(keyed("k"))
	c.EnqueueMany(100, func(int) string { return `{"target": "email"}` })
	c.Call(http.StatusOK, post, "/v1/targets/email/pause", "")
	pgtest.Eventually(t, "health to recover", func() bool { return database().Status == health.OK })
}

func TestADatabaseWithNoFreeConnectionIsNamed(t *testing.T) {
	t.Parallel()
	c := start(t)
	role := c.DB.Config().ConnConfig.Database
	c.Execute("create role " + role + " login password 'secret'; grant " + selectedOwner(c) + " to " + role)
	c.API.Stop()
	c.URL = sluicetest.NewOn(t, pgtest.Admin(c.DatabaseURL)+"&password=secret&user="+role).URL
	c.Execute("alter role " + role + " connection limit 0")
	c.AwaitCount(0, "select count(pg_terminate_backend(pid)) from pg_stat_activity where usename = '"+role+"'")

	const cause = "the database has no free connection"
	for _, body := range []string{keyed("k"), array(keyedJobs(1000)...)} {
		// Each connection that the pool still has fails once.
		pgtest.Eventually(t, "the cause to be named", func() bool {
			return strings.Contains(c.Call(http.StatusServiceUnavailable, post, "/v1/jobs", body).Body, cause+"; nothing was stored")
		})
	}
	if f := c.health().Findings[0]; f.Status != health.Critical || !strings.Contains(f.Detail, cause) {
		t.Errorf("got %+v", f)
	}
}

func selectedOwner(c cluster) (owner string) {
	c.t.Helper()
	if err := c.DB.QueryRow(c.t.Context(), "select nspowner::regrole::text from pg_namespace where nspname = 'sluice'").Scan(&owner); err != nil {
		c.t.Fatal(err)
	}
	return owner
}
