package retention

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestEachStateHasItsPeriodAndUnfinishedJobsStay(t *testing.T) {
	s := newStore(t)
	s.exec(finish(1500, "succeeded", "61 min") + finish(10, "canceled", "61 min") + finish(1500, "dead", "181 min"))
	s.exec(finish(1, "succeeded", "59 min") + finish(2, "canceled", "59 min") + finish(4, "dead", "179 min"))
	s.exec(`select sluice.enqueue('t', idempotency_key => 'waits');
		update sluice.jobs set created_at = now() - interval '1 year'; update sluice.queue set due_at = now() - interval '1 year'`)

	s.sweeper(Periods{Others: time.Hour, Dead: 3 * time.Hour}).round()
	for table, want := range map[string]int{"jobs": 8, "idempotency_keys": 8, "attempts": 7, "finished": 7, "queue": 1} {
		s.expect(want, "select count(*) from sluice."+table)
	}
	s.expect(8, "select count(*) from sluice.jobs where id > 3010")
}

func TestJobsThatFinishedAtOneInstantSpanBatches(t *testing.T) {
	s := newStore(t)
	s.exec(finish(batchRows, "canceled", "2 h") + "update sluice.finished set finished_at = now() - interval '2 h'")
	s.sweeper(anHour).round()
	s.expect(0, jobsLeft)
}

func TestAKeyThatANewerJobHoldsStays(t *testing.T) {
	s := newStore(t)
	s.exec(finish(1, "canceled", "2 h") + "select sluice.free_keys('{1}'); select sluice.enqueue('t', idempotency_key => '1')")
	s.sweeper(anHour).round()
	s.expect(1, jobsLeft)
	s.expect(2, "select job_id from sluice.idempotency_keys")
}

func TestAJobIsLeftWhileItsKeyIsBeingFreed(t *testing.T) {
	s := newStore(t)
	s.exec(finish(3, "succeeded", "2 h"))
	freeing := s.begin("select sluice.free_keys('{2}')")
	sweeper := s.sweeper(anHour)
	sweeper.round()
	s.expect(2, "select sum(id) from sluice.jobs")

	check(t, freeing.Rollback(t.Context()))
	sweeper.awaitLeft(0)
	s.expect(0, "select count(*) from sluice.idempotency_keys")
}

// replay puts back in the queue the jobs that meet a condition, as a replay does.
const replay = `with won as (delete from sluice.finished where %s returning job_id)
	insert into sluice.queue (job_id, due_at, body_size, priority, target, key) select job_id, now(), 2, 0, 't', '' from won`

func TestAReplayThatCommitsKeepsItsJobAndOneThatRollsBackDoesNot(t *testing.T) {
	s := newStore(t)
	sweeper := s.sweeper(Periods{Others: time.Hour, Dead: 3 * time.Hour})
	sweeper.settle()
	s.exec(finish(2000, "dead", "2 h"))
	commits, rollsBack := s.begin(fmt.Sprintf(replay, "job_id = 5")), s.begin(fmt.Sprintf(replay, "job_id = 900"))
	s.keep(anHour)
	sweeper.round()
	s.expect(2, jobsLeft)

	check(t, commits.Commit(t.Context()))
	check(t, rollsBack.Rollback(t.Context()))
	sweeper.awaitLeft(1)
	s.expect(1, `select count(*) from sluice.jobs j join sluice.queue on job_id = id join sluice.attempts using (job_id)
		join sluice.idempotency_keys using (job_id) where id = 5`)
}

func TestReplaysAndSweepersRaceAndEachJobHasOneWinner(t *testing.T) {
	s := newStore(t)
	const jobs = 6000
	s.exec(finish(jobs, "dead", "2 h"))
	var group errgroup.Group
	for range 3 {
		pool := s.open(s.url, 1)
		// With no turns, as when one has lapsed.
		group.Go(func() error {
			for {
				if b, err := expire(t.Context(), pool, true, time.Time{}, time.Now()); err != nil || !b.filled {
					return err
				}
			}
		})
	}
	var replayed int64
	for i := range 20 {
		tag, err := s.admin.Exec(t.Context(), fmt.Sprintf(replay, fmt.Sprint("job_id % 40 = ", i)))
		check(t, err)
		replayed += tag.RowsAffected()
	}
	check(t, group.Wait())
	s.sweeper(anHour).round()
	t.Logf("the replays won %d of %d", replayed, jobs/2)
	for _, table := range []string{"jobs", "attempts", "idempotency_keys", "queue join sluice.jobs on id = job_id"} {
		s.expect(int(replayed), "select count(*) from sluice."+table)
	}
}

func TestAnEndThatCommitsBehindTheMarkIsFound(t *testing.T) {
	s := newStore(t)
	sweeper := s.sweeper(atOnce)
	sweeper.settle()
	late := s.begin(finish(1, "succeeded", "0 s"))
	for range 3 {
		s.exec(finish(10, "succeeded", "0 s"))
		sweeper.round()
		s.expect(0, jobsLeft)
	}
	check(t, late.Commit(t.Context()))
	s.expect(1, "select count(*) from sluice.finished, sluice.retention where finished_at < others_next")
	sweeper.awaitLeft(0)
}

func TestJobsThatACrashBringsBackAreDeletedAgain(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"fsync": "off", "autovacuum": "off"})
	s := newStoreOn(t, pgtest.DatabaseOn(t, server))
	s.exec(finish(10, "succeeded", "2 h"))
	sweeper := s.sweeper(anHour)
	sweeper.settle()
	// Whether a crash loses the deletions is a matter of chance, so these stand in for them.
	s.exec(finish(10, "succeeded", "2 h"))
	sweeper.round()
	s.expect(10, jobsLeft)

	check(t, server.Crash())
	check(t, server.Restart(t.Context()))
	s.admin.Reset()
	pgtest.Eventually(t, "the jobs to be deleted", func() bool {
		_, err := sweeper.step(t.Context())
		return err == nil && s.count(jobsLeft) == 0
	})
}

func TestTheMarksAreDroppedByAStartAndByAClockSetBack(t *testing.T) {
	s := newStore(t)
	sweeper := s.sweeper(anHour)
	for _, cause := range []func(){
		func() { sweeper = s.sweeper(anHour) },
		func() { s.exec("update sluice.retention set taken_at = now() + interval '1 day', busy = true") },
	} {
		// This takes the mark past the next job.
		s.exec(finish(1, "succeeded", "1 h"))
		sweeper.settle()
		s.exec(finish(1, "succeeded", "2 h"))
		sweeper.round()
		s.expect(1, jobsLeft)
		cause()
		sweeper.round()
		s.expect(0, jobsLeft)
	}
}

func TestOneDispatcherWorksAtATimeUntilItsTurnLapses(t *testing.T) {
	s := newStore(t)
	s.exec(finish(10, "succeeded", "2 h"))
	first, second := s.sweeper(anHour), s.sweeper(anHour)
	first.once()
	if second.round() {
		t.Fatal("two had the turn at once")
	}
	s.exec(fmt.Sprintf("update sluice.retention set taken_at = taken_at - interval '%v'", turnLapse))
	second.round()
	s.expect(0, jobsLeft)
}

func TestStaleMarksMoveOnWithNothingToDelete(t *testing.T) {
	s := newStore(t)
	sweeper := s.sweeper(anHour)
	sweeper.settle()
	pgtest.Eventually(t, "the mark to reach the cutoff", func() bool {
		s.exec(fmt.Sprintf("update sluice.retention set taken_at = now() - interval '%v s'", staleAfter.Seconds()))
		sweeper.round()
		return s.count("select count(*) from sluice.retention where dead_next > now() - interval '61 min'") == 1
	})
}

func TestMoreDispatchersDoNotMakeMoreTurns(t *testing.T) {
	s := newStore(t)
	first, second := s.sweeper(atOnce), s.sweeper(atOnce)
	first.settle()
	second.settle()
	second.spacing = time.Minute
	s.exec(finish(1, "succeeded", "0 s"))
	if pause := second.once(); second.turn != nil || pause < second.spacing/2 {
		t.Fatalf("it has the turn %v, and pauses %v", second.turn, pause)
	}
	s.exec("update sluice.retention set taken_at = taken_at - interval '1 min'")
	second.round()
	s.expect(0, jobsLeft)
}

func TestTheShortestPeriodOfEachKindWins(t *testing.T) {
	s := newStore(t)
	s.exec(finish(1, "succeeded", "2 h") + finish(1, "dead", "2 h") + finish(1, "succeeded", "1 min"))
	s.sweeper(Periods{Others: time.Hour, Dead: 36500 * 24 * time.Hour}).settle()
	s.expect(5, "select sum(id) from sluice.jobs")
	s.sweeper(Periods{Others: 3 * time.Hour, Dead: time.Hour}).settle()
	s.expect(3, "select sum(id) from sluice.jobs")
}

func TestHeavyJobsMakeSmallBatches(t *testing.T) {
	s := newStore(t)
	pool := s.open(s.url, 1)
	for heavy, want := range map[string]int{
		"select": 8,
		// Each is 1 MiB that doesn't compress.
		"update sluice.jobs set body = (select string_agg(sha256(int4send(i)), '') from generate_series(1, 32768) i)": 4,
		"insert into sluice.attempts select a.* from sluice.attempts a, generate_series(1, 1000)":                     2,
		"insert into sluice.attempts select a.* from sluice.attempts a, generate_series(1, 3000)":                     1,
	} {
		s.exec("truncate sluice.jobs, sluice.attempts, sluice.finished;" + finish(8, "dead", "2 h") + heavy)
		b, err := expire(t.Context(), pool, true, time.Time{}, time.Now())
		check(t, err)
		if b.jobs != want || b.filled != (want < 8) || b.missed.Valid {
			t.Errorf("after %s: got %+v, want %d jobs", heavy, b, want)
		}
		s.expect(8-want, "select count(distinct job_id) from sluice.attempts")
	}
}

func TestAnIdleDispatcherOnlyLooksAndSeldom(t *testing.T) {
	s := newStore(t)
	s.exec(finish(10, "succeeded", "1 min"))
	sweeper := s.sweeper(Periods{time.Second, time.Second})
	sweeper.settle()
	version := s.count("select version from sluice.retention")
	pause := sweeper.once()
	s.expect(version, "select version from sluice.retention")

	// A look is 2 statements, and a turn with nothing to do 16 more.
	if rate := 2/pause.Seconds() + 16/staleAfter.Seconds(); rate > 0.2 {
		t.Errorf("that is %.2f statements a second", rate)
	}
}
