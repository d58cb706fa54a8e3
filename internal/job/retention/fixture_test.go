package retention

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// store is a migrated database with an epoch, and the target "t".
type store struct {
	t     *testing.T
	url   string
	admin *pgxpool.Pool
}

func newStore(t *testing.T) *store {
	t.Helper()
	t.Parallel()
	return newStoreOn(t, pgtest.Installed(t))
}

func newStoreOn(t *testing.T, url string) *store {
	t.Helper()
	s := &store{t: t, url: url}
	s.admin = s.open(pgtest.Admin(url), 4)
	pool := s.open(url, 1)
	_, err := db.Migrate(t.Context(), pool)
	check(t, err)
	pool.Close()
	s.exec("insert into sluice.epoch default values; insert into sluice.targets (name, deleted) values ('t', false)")
	return s
}

func (s *store) open(url string, conns int) *pgxpool.Pool {
	s.t.Helper()
	pool, err := db.Open(url, "test", conns)
	check(s.t, err)
	s.t.Cleanup(pool.Close)
	return pool
}

func (s *store) exec(sql string) {
	s.t.Helper()
	_, err := s.admin.Exec(s.t.Context(), sql)
	check(s.t, err)
}

func (s *store) count(sql string) (n int) {
	s.t.Helper()
	check(s.t, s.admin.QueryRow(s.t.Context(), sql).Scan(&n))
	return n
}

func (s *store) expect(want int, sql string) {
	s.t.Helper()
	if got := s.count(sql); got != want {
		s.t.Fatalf("%s: got %d, want %d", sql, got, want)
	}
}

const jobsLeft = "select count(*) from sluice.jobs"

// finish is SQL that adds n jobs, each with an attempt and an idempotency key, which ended this long ago, a microsecond apart.
func finish(n int, state, ago string) string {
	return fmt.Sprintf(`
		with job as (
			insert into sluice.jobs (id, created_at, nonce, priority, target, key, idempotency_key, body)
			select id, now(), gen_random_uuid(), 0, 't', '', id, '{}' from (select nextval('sluice.job_ids') id from generate_series(1, %d)) ids
			returning id
		), key as (
			insert into sluice.idempotency_keys select id, 't', id from job
		), attempt as (
			insert into sluice.attempts (job_id, started_at, duration_us, number, interrupted) select id, now(), 1, 1, false from job
		)
		insert into sluice.finished (job_id, finished_at, state, target)
		select id, now() - interval '%s' + (row_number() over () - %[1]d) * interval '1 us', '%[3]s', case when '%[3]s' <> 'succeeded' then 't' end
		from job;`, n, ago, state)
}

// begin opens a transaction, and runs sql in it.
func (s *store) begin(sql string) pgx.Tx {
	s.t.Helper()
	tx, err := s.admin.Begin(s.t.Context())
	check(s.t, err)
	s.t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // It may have ended already.
	_, err = tx.Exec(s.t.Context(), sql)
	check(s.t, err)
	return tx
}

// stepper is a dispatcher's sweeper that a test steps by hand, with no pauses.
type stepper struct {
	sweeper
	*store
}

// Periods are how long jobs are kept.
type Periods struct{ Others, Dead time.Duration }

func (s *store) keep(periods Periods) {
	s.t.Helper()
	_, err := s.admin.Exec(s.t.Context(), "update sluice.settings set retention = $1, dead_retention = $2", periods.Others, periods.Dead)
	check(s.t, err)
}

var (
	anHour = Periods{time.Hour, time.Hour}
	// atOnce leaves a late commit no time at all.
	atOnce = Periods{}
)

func (s *store) sweeper(periods Periods) *stepper { return s.sweeperVia(s.url, periods) }

func (s *store) sweeperVia(url string, periods Periods) *stepper {
	s.keep(periods)
	return &stepper{sweeper{pool: s.open(url, 1)}, s}
}

func (s *stepper) once() time.Duration {
	s.t.Helper()
	pause, err := s.step(s.t.Context())
	check(s.t, err)
	return pause
}

// round looks for work, and sees any turn through to its end. It reports whether there was one.
func (s *stepper) round() (worked bool) {
	s.t.Helper()
	for s.once(); s.turn != nil; s.once() {
		worked = true
		s.turn.ends = time.Now().Add(time.Hour)
	}
	return worked
}

// settle makes rounds until the marks are sure of all that they have passed.
func (s *stepper) settle() {
	s.t.Helper()
	pgtest.Eventually(s.t, "the marks to settle", func() bool {
		return !s.round() && s.count("select count(*) from sluice.retention where (others_sure, dead_sure) = (others_next, dead_next)") == 1
	})
}

// awaitLeft makes rounds until only this many jobs are left.
func (s *stepper) awaitLeft(n int) {
	s.t.Helper()
	pgtest.Eventually(s.t, fmt.Sprint(n, " jobs to be left"), func() bool {
		s.round()
		return s.count(jobsLeft) == n
	})
}
