package pgtest_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestHostileProfileSpoilsEveryKindOfName(t *testing.T) {
	url := pgtest.Profile{Hostile: true}.Database(t)
	conn, admin := connect(t, url), connect(t, pgtest.Admin(url))
	for _, statement := range []string{
		"select lower('A')", "select count(*)", "select unnest(array[1])", "select 1 = 1", "select 'a'::text", "select pid from pg_locks",
		"checkpoint",
	} {
		execute(t, admin, statement)
		if _, err := conn.Exec(t.Context(), statement); err == nil {
			t.Errorf("%s: succeeded", statement)
		}
	}
	got := scalar[string](t, conn, `select pg_catalog.concat_ws(' ', pg_catalog.current_setting('transaction_isolation'),
		'2030-01-02T00:00:00Z'::pg_catalog.timestamptz, interval '1 day 1 hour')`)
	if want := "serializable 02/01/2030 13:45:00 +1345 1 1:00:00"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPoolerProfileSharesSessionsBetweenClients(t *testing.T) {
	url := pgtest.Profile{Pooler: true}.Database(t) + "&default_query_exec_mode=exec"
	one, other, direct := connect(t, url), connect(t, url), connect(t, pgtest.Direct(url))
	execute(t, one, "set work_mem = '7MB'")
	pgtest.Eventually(t, "the setting to leak", func() bool { return scalar[string](t, other, "show work_mem") == "7MB" })
	if pid := scalar[int](t, direct, "select pg_backend_pid()"); pid != int(direct.PgConn().PID()) {
		t.Error("the direct URL leads to the pooler")
	}
}

func TestTheVariableChoosesTheProfile(t *testing.T) {
	for value, want := range map[string][2]bool{"": {}, "hostile": {true, false}, "pgbouncer": {false, true}, "hostile,pgbouncer": {true, true}} {
		t.Setenv("SLUICE_TEST_DATABASE", value)
		url := pgtest.Database(t)
		if got := [2]bool{strings.Contains(url, "ordinary"), pgtest.Direct(url) != url}; got != want {
			t.Errorf("%q: hostile and pooled are %v, want %v", value, got, want)
		}
	}
}
