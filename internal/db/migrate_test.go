package db_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

const (
	first  = "create table sluice.things (a int)"
	second = "alter table sluice.things add b int"
	// lockMigrations is what a process that is migrating holds.
	lockMigrations = "select pg_advisory_xact_lock(x'736c75696365'::bigint)"
)

// migrateWith migrates as a program that has these migrations would.
func migrateWith(t *testing.T, pool *pgxpool.Pool, scripts ...string) ([]string, error) {
	source := fstest.MapFS{}
	for i, script := range scripts {
		source[fmt.Sprintf("migrations/%04d.sql", i+1)] = &fstest.MapFile{Data: []byte(script)}
	}
	return db.MigrateFrom(t.Context(), pool, source)
}

func wantApplied(t *testing.T, want []string, pool *pgxpool.Pool, scripts ...string) {
	t.Helper()
	if got, err := migrateWith(t, pool, scripts...); err != nil || !slices.Equal(got, want) {
		t.Fatalf("applied %q (%v), want %q", got, err, want)
	}
}

func wantFailure(t *testing.T, want string, pool *pgxpool.Pool, scripts ...string) {
	t.Helper()
	if got, err := migrateWith(t, pool, scripts...); err == nil || !strings.Contains(err.Error(), want) || got != nil {
		t.Fatalf("applied %q (%v), want an error with %q", got, err, want)
	}
}

func TestFailedMigrationLeavesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	pool, admin := open(t, url, 1), open(t, pgtest.Admin(url), 1)
	wantFailure(t, "migration 0002.sql: ERROR: division by zero", pool, first, "select 1 / 0")
	if selected[bool](t, admin, "select exists (select from pg_namespace where nspname = 'sluice')") {
		t.Error("the schema was left behind")
	}
	wantApplied(t, []string{"0001.sql"}, pool, first)
	wantFailure(t, "migration 0003.sql", pool, first, second, "select 1 / 0")
	wantApplied(t, []string{"0002.sql"}, pool, first, second)
}

func TestOlderProgramRunsUntilAMigrationShutsItOut(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	pool, admin := open(t, url, 1), open(t, pgtest.Admin(url), 1)
	wantApplied(t, []string{"0001.sql", "0002.sql"}, pool, first, second)
	wantApplied(t, nil, pool, first)

	const breaking = "-- Nothing reads a since 2.\r\n-- oldest program: 2\r\nalter table sluice.things drop a"
	wantApplied(t, []string{"0003.sql", "0004.sql"}, pool, first, second, breaking, "select")
	got := selected[[]int](t, admin, "select array_agg(oldest_program order by version) from sluice.migrations")
	if !slices.Equal(got, []int{0, 0, 2, 0}) {
		t.Errorf("stored the oldest programs %v", got)
	}
	wantApplied(t, nil, pool, first, second)
	wantFailure(t, "it knows schema version 1, and the database, at version 4, needs a program that knows 2 or later; upgrade", pool, first)
}

func TestMigrationCannotShutOutItsOwnProgram(t *testing.T) {
	t.Parallel()
	wantFailure(t, "would shut out", open(t, pgtest.Database(t), 1), "-- oldest program: 2\n"+first)
}

func TestRacersApplyEachMigrationOnce(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	release := hold(t, pgtest.Admin(url), lockMigrations)
	const racers = 8
	pool := open(t, pgtest.Direct(url)+"&default_transaction_isolation=serializable&lock_timeout=1ms", racers)
	var group errgroup.Group
	var applied atomic.Int64
	for range racers {
		group.Go(func() error {
			names, err := migrateWith(t, pool, first, second)
			applied.Add(int64(len(names)))
			return err
		})
	}
	observer := open(t, pgtest.Admin(url), 1)
	pgtest.Eventually(t, "all to have seen an empty database", func() bool {
		const waiting = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'"
		return selected[int](t, observer, waiting) == racers
	})
	release()
	if err := group.Wait(); err != nil || applied.Load() != 2 {
		t.Errorf("applied %d (%v), want 2", applied.Load(), err)
	}
}

func TestNothingToApplyTakesNoLockAndWritesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	wantApplied(t, []string{"0001.sql"}, open(t, url, 1), first)
	hold(t, pgtest.Admin(url), lockMigrations)
	wantApplied(t, nil, open(t, pgtest.Direct(url)+"&default_transaction_read_only=on", 1), first)
}

func TestMigrationGivesWayToALongTransaction(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	pool := open(t, url, 1)
	wantApplied(t, []string{"0001.sql"}, pool, first)
	release := hold(t, pgtest.Admin(url), "insert into sluice.things values (1)")
	wantFailure(t, "try again when it has ended", pool, first, second)
	release()
	wantApplied(t, []string{"0002.sql"}, pool, first, second)
}

// program is the schema of a program whose function sluice.answer returns the functions' version.
func program(functions int, migrations ...string) fstest.MapFS {
	source := fstest.MapFS{
		"migrations/0001.sql":  {Data: []byte("alter table sluice.migrations add functions_version integer")},
		"functions/version":    {Data: fmt.Appendln(nil, functions, "digest")},
		"functions/answer.sql": {Data: fmt.Appendf(nil, "create or replace function sluice.answer() returns int return %d", functions)},
	}
	for i, script := range migrations {
		source[fmt.Sprintf("migrations/%04d.sql", i+2)] = &fstest.MapFile{Data: []byte(script)}
	}
	return source
}

func TestOnlyANewerProgramInstallsItsFunctions(t *testing.T) {
	t.Parallel()
	pool := open(t, pgtest.Database(t), 1)
	broken := program(9, first, second)
	broken["functions/broken.sql"] = &fstest.MapFile{Data: []byte("select 1 / 0")}
	for _, step := range []struct {
		name    string
		source  fstest.MapFS
		applied []string
		failure string
		answer  int
	}{
		{"the first start", program(2), []string{"0001.sql"}, "", 2},
		{"the same again", program(2), nil, "", 2},
		{"newer functions alone", program(3), []string{"version 3 of the functions"}, "", 3},
		{"a rollback", program(2), nil, "", 3},
		{"a migration", program(4, first), []string{"0002.sql"}, "", 4},
		{"a patch of the older release", program(5), nil, "", 4},
		{"a function that fails", broken, nil, "functions/broken.sql: ERROR: division by zero", 4},
		{"its migration was undone", program(9, first, second), []string{"0003.sql"}, "", 9},
	} {
		applied, err := db.MigrateFrom(t.Context(), pool, step.source)
		if !slices.Equal(applied, step.applied) || (err == nil) != (step.failure == "") || !strings.Contains(fmt.Sprint(err), step.failure) {
			t.Fatalf("%s: applied %q (%v), want %q (%s)", step.name, applied, err, step.applied, step.failure)
		}
		if got := selected[int](t, pool, "select sluice.answer()"); got != step.answer {
			t.Fatalf("%s: version %d is installed, want %d", step.name, got, step.answer)
		}
	}
}

func TestIndexesOfJobsMayBeBuiltBeforeTheUpgrade(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	pool, admin := open(t, url, 1), open(t, pgtest.Admin(url), 1)
	if _, err := db.MigrateFrom(t.Context(), pool, release(t, "migrations/000*")); err != nil {
		t.Fatal(err)
	}
	execute(t, admin, "create index concurrently jobs_by_key on sluice.jobs (key, (id + 0)) where key <> ''")
	built := selected[uint32](t, admin, "select 'sluice.jobs_by_key'::regclass::oid")
	// The other build is interrupted while it waits for a writer.
	commit := hold(t, pgtest.Admin(url), "lock sluice.jobs in row exclusive mode")
	execute(t, admin, "set lock_timeout = '10ms'")
	_, err := admin.Exec(t.Context(),
		"create index concurrently jobs_by_idempotency_key on sluice.jobs (idempotency_key, (id + 0)) where idempotency_key <> ''")
	commit()
	execute(t, admin, "reset lock_timeout")
	const invalid = "select count(*) from pg_index where not indisvalid"
	if selected[int](t, admin, invalid) != 1 {
		t.Fatalf("the interrupted build left no invalid index (%v)", err)
	}

	if _, err := db.Migrate(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
	if selected[uint32](t, admin, "select 'sluice.jobs_by_key'::regclass::oid") != built {
		t.Error("the valid index was built again")
	}
	if selected[int](t, admin, invalid) != 0 || !selected[bool](t, admin, "select to_regclass('sluice.jobs_by_idempotency_key') is not null") {
		t.Error("the invalid index was not replaced")
	}
}
