package app_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const (
	upToDate      = "The schema is up to date.\n"
	noAutoMigrate = "SLUICE_AUTO_MIGRATE=false"
)

func migrate(t *testing.T, url string) *sluicetest.Process {
	t.Helper()
	return sluicetest.Exec(t, "sluice", []string{"migrate"}, "DATABASE_URL="+url)
}

// newRole makes a role with no rights, named as url's database is, and returns its name and its URL.
func newRole(t *testing.T, url string) (name, roleURL string) {
	t.Helper()
	name = sluicetest.Connect(t, url).Config().ConnConfig.Database
	execute(t, url, "create role "+name+" login password 'secret'")
	return name, url + "&password=secret&user=" + name
}

// wantDelivery runs both services on a database, and sends a job by each of the two ways in.
func wantDelivery(t *testing.T, url string) {
	t.Helper()
	c := sluicetest.NewOn(t, url)
	c.Dispatcher()
	receiver := sluicetest.NewReceiver(t, nil)
	c.Target("app", receiver.URL, "")
	c.Execute("select sluice.enqueue(target => 'app')")
	c.Await(c.Enqueue(`{"target": "app"}`), "succeeded")
	receiver.Await(2)
}

func TestEightProcessesStartOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	// An uncommitted schema holds up the first to migrate, and so the others, until all have started.
	pool := sluicetest.Connect(t, url)
	obstacle, err := pool.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = obstacle.Rollback(t.Context()) }() // For a test that fails early.
	if _, err := obstacle.Exec(t.Context(), "create schema sluice"); err != nil {
		t.Fatal(err)
	}
	var processes []*sluicetest.Process
	for range 4 {
		for _, name := range []string{"enqueue-api", "dispatcher"} {
			processes = append(processes, sluicetest.Exec(t, name, nil, "DATABASE_URL="+url, adminTokens))
		}
	}
	pgtest.Eventually(t, "all to be migrating", func() bool {
		var n int
		err := pool.QueryRow(t.Context(),
			"select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'").Scan(&n)
		return err == nil && n == len(processes)
	})
	if err := obstacle.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	migrators := 0
	for _, p := range processes {
		p.AwaitReady()
		migrators += strings.Count(p.Output.String(), "migrated the database")
	}
	if migrators != 1 {
		t.Errorf("%d processes migrated, want 1", migrators)
	}
}

func TestMigratingByHand(t *testing.T) {
	t.Parallel()
	forEachService(t, func(t *testing.T, name string) {
		url := pgtest.Database(t)
		start := func() *sluicetest.Process {
			return sluicetest.Exec(t, name, nil, "DATABASE_URL="+url, adminTokens, noAutoMigrate)
		}
		wantExit(t, start(), 1, "schema version 0", "run `sluice migrate`")
		wantExit(t, migrate(t, url), 0, "Applied 0001_", upToDate)
		if out := wantExit(t, migrate(t, url), 0); out != upToDate {
			t.Errorf("a second run printed %q", out)
		}
		start().AwaitReady()

		execute(t, url, "delete from sluice.migrations where version > 1")
		wantExit(t, start(), 1, "schema version 1", "run `sluice migrate`")
	})
}

func TestMigrateDoesNotWaitForTheDatabase(t *testing.T) {
	t.Parallel()
	wantExit(t, migrate(t, ""), 1, "sluice: DATABASE_URL: is required")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"migrate"}, absentDatabase(t)), 1, "sluice: DATABASE_URL: failed to connect")
}

func TestFailedMigrationStopsTheStartAndLeavesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	execute(t, url, "create schema sluice; grant all on schema sluice to public; create table sluice.queue ()")
	wantExit(t, sluicetest.Exec(t, "dispatcher", nil, "DATABASE_URL="+url), 1, "migration 0001_", "already exists")
	// Without CASCADE, this fails if anything else is there.
	execute(t, url, "drop table sluice.queue; drop schema sluice")
}

func TestProgramsOnANewerSchema(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	wantExit(t, migrate(t, url), 0)
	execute(t, url, `alter table sluice.jobs add later text;
		insert into sluice.migrations select max(version) + 1, 'later', max(version) from sluice.migrations`)
	wantDelivery(t, url)
	sluicetest.Exec(t, "dispatcher", nil, "DATABASE_URL="+url, noAutoMigrate).AwaitReady()
	wantExit(t, migrate(t, url), 0, upToDate)

	execute(t, url, "update sluice.migrations set oldest_program = version where name = 'later'")
	for _, p := range []*sluicetest.Process{
		migrate(t, url),
		sluicetest.Exec(t, "enqueue-api", nil, "DATABASE_URL="+url, adminTokens),
		sluicetest.Exec(t, "dispatcher", nil, "DATABASE_URL="+url, noAutoMigrate),
	} {
		wantExit(t, p, 1, "this program is too old for the database", "upgrade Sluice")
	}
}

func TestOrdinaryRole(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{
		"owns the database": "alter database %s owner to %[1]s",
		"owns only the schema": `create schema sluice authorization %s; drop schema public;
			revoke all on database %[1]s from public; grant connect on database %[1]s to %[1]s`,
		"has strict defaults": `grant create on database %s to %[1]s;
			alter role %[1]s set default_transaction_isolation = serializable;
			alter role %[1]s set search_path = ''`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.Database(t)
			role, roleURL := newRole(t, url)
			wantExit(t, migrate(t, roleURL), 1, "permission denied", "CREATE SCHEMA sluice AUTHORIZATION")
			execute(t, url, fmt.Sprintf(setup, role))
			wantDelivery(t, roleURL)
		})
	}
}
