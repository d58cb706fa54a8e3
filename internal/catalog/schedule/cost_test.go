package schedule_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// meter counts the pages of the schedules' tables and indexes that work reads on one connection.
type meter struct {
	*site
	step func()
}

func newMeter(t *testing.T) meter {
	t.Helper()
	s := newSite(t)
	s.Execute("alter table sluice.timers set (autovacuum_enabled = off); alter table sluice.schedules set (autovacuum_enabled = off)")
	s.pool = s.open(pgtest.Direct(s.DatabaseURL), 1)
	step := s.stepper(s.pool)
	return meter{s, func() { step() }}
}

func (m meter) buffers(work func()) int {
	m.t.Helper()
	total := func() int {
		for _, pool := range []*pgxpool.Pool{m.pool, m.DB} {
			for _, conn := range pool.AcquireAllIdle(m.t.Context()) {
				_, err := conn.Exec(m.t.Context(), "select pg_catalog.pg_stat_force_next_flush()")
				conn.Release()
				check(m.t, err)
			}
		}
		return m.Count(`select sum(pg_stat_get_blocks_fetched(oid)) from pg_class
			where relnamespace = 'sluice'::regnamespace and relname ~ '^(timers|schedules)'`)
	}
	before := total()
	work()
	n := total() - before
	if n == 0 {
		m.t.Fatal("no buffers were counted")
	}
	return n
}

type costs struct{ tick, idle, list, edit int }

// round measures the work on schedule "a", which must be due.
func (m meter) round() (c costs) {
	m.t.Helper()
	jobs := m.Count(countJobs)
	c.tick = m.buffers(m.step)
	m.expect(jobs+1, countJobs)
	m.step()
	c.idle = m.buffers(m.step)
	c.list = m.buffers(func() {
		_, _, err := schedule.List(m.t.Context(), m.pool, catalog.Page{Limit: 1})
		check(m.t, err)
	})
	c.edit = m.buffers(func() {
		m.interact(func(tx catalog.Tx) {
			locked, err := schedule.Kind.Store.Lock(m.t.Context(), tx, "a")
			check(m.t, err)
			check(m.t, schedule.Pause.Do(m.t.Context(), tx, locked, nil))
			err = schedule.Kind.Store.Delete(m.t.Context(), tx, "a", false)
			check(m.t, err)
			m.putIn(tx, "a", hourly, "")
		})
	})
	return c
}

// about allows for indexes that have grown a level.
func (c costs) about(t *testing.T, first costs) {
	t.Helper()
	t.Logf("buffers at first %+v, later %+v", first, c)
	near := func(later, first int) bool { return later <= 2*first+10 }
	if !near(c.tick, first.tick) || !near(c.idle, first.idle) || !near(c.list, first.list) || !near(c.edit, first.edit) {
		t.Error("a step reads far more buffers than it did at first")
	}
}

const makeDue = `update sluice.schedules set xid = pg_current_xact_id() where name = 'a';
	update sluice.timers set version = default, next_run_at = now(), due_at = now() where schedule = 'a'`

func (m meter) firstRound() costs {
	m.t.Helper()
	m.interact(func(tx catalog.Tx) { m.putIn(tx, "a", hourly, "") })
	m.step()
	m.Execute(makeDue)
	return m.round()
}

func TestTicksCostTheSameAfter20000UnderAnOldSnapshot(t *testing.T) {
	m := newMeter(t)
	snapshot := m.begin("set transaction isolation level repeatable read; select count(*) from sluice.timers")
	first := m.firstRound()
	// The versions that five and a half hours of "@every 1s" leave.
	m.Execute(`do $$ declare at tid := (select ctid from sluice.timers); begin
		set local enable_seqscan = off;
		for i in reverse 20000 .. 1 loop
			update sluice.timers set version = default, due_at = now() - i * interval '1 s' where ctid = at returning ctid into at;
		end loop;
	end $$`)
	m.Execute(makeDue)
	later := m.round()
	later.about(t, first)

	// The dead rows are there: a dispatcher that has just started passes them once.
	fresh := m.buffers(func() { m.stepper(m.pool)() })
	if t.Logf("a look from the head reads %d", fresh); fresh < 10*later.idle {
		t.Errorf("a look from the head read only %d buffers, so this test shows nothing", fresh)
	}
	check(t, snapshot.Commit(t.Context()))
}

func TestPlansDoNotDependOnStatistics(t *testing.T) {
	t.Parallel()
	for name, statistics := range map[string]string{"never taken": "select", "taken on empty tables": "vacuum analyze sluice.timers, sluice.schedules"} {
		t.Run(name, func(t *testing.T) {
			m := newMeter(t)
			m.Execute(statistics)
			small := m.firstRound()
			m.multiply(10_000)
			m.step()
			m.Execute(makeDue)
			m.round().about(t, small)
		})
	}
}
