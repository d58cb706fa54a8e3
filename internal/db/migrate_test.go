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
	if got := selected[[]int](t, admin, "select array_agg(oldest_program order by version) from sluice.migrations"); !slices.Equal(got, []int{0, 0, 2, 0}) {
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
		return selected[int](t, observer, "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'") == racers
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
