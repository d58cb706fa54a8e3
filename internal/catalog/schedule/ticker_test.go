package schedule_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestDowntimeMakesOneJobAndAPauseNone(t *testing.T) {
	s := newSite(t)
	step := s.stepper(s.pool)
	s.put("a", `{"cron": "@every 1h", "job": {"target": "t", "body_base64": "AP8=", "content_type": "image/png", "headers": {"A": "1"},
		"delay": "5m", "priority": 7, "key": "k", "max_attempts": 3, "on_success": "t", "on_dead": "t"}}`)
	s.put("paused", hourly)
	first := s.get("a")
	if pause := step(); pause != 2*time.Second {
		t.Errorf("an idle dispatcher looks again after %v", pause)
	}
	s.expect(0, countJobs)

	s.Execute(passing("100 hours 30 minutes"))
	s.Call(200, "POST", "/v1/schedules/paused/pause", "")
	step()
	s.Call(200, "POST", "/v1/schedules/paused/resume", "")
	step()
	s.expect(1, countJobs)
	s.expect(1, countJobs+` where body = '\x00ff' and content_type = 'image/png' and headers = '{"A": "1"}' and priority = 7
		and run_at = created_at + '5 min' and key = 'k' and max_attempts = 3 and on_success = 't' and on_dead = 't'`)
	after := s.get("a")
	if early := first.NextRunAt.Sub(*after.NextRunAt); early != 30*time.Minute || after.LastRunAt.Before(s.Job(*after.LastJob).CreatedAt) {
		t.Errorf("after the catch-up: %+v, with its next run %v earlier", after, early)
	}
}

func TestPuttingAgainKeepsATickThatIsDue(t *testing.T) {
	s := newSite(t)
	step := s.stepper(s.pool)
	s.put("a", hourly)
	s.Execute(passing("1 hour"))
	for _, key := range []string{"new", "newer"} {
		s.Call(200, "PUT", "/v1/schedules/a", `{"cron": "@every 1h", "job": {"target": "t", "key": "`+key+`"}}`)
		step()
		s.expect(1, countJobs)
	}
	s.expect(1, countJobs+" where key = 'new'")

	s.Execute(passing("1 hour"))
	s.Call(200, "PUT", "/v1/schedules/a", `{"cron": "@yearly", "job": {"target": "t"}}`)
	step()
	s.expect(2, countJobs)
	if next := s.get("a").NextRunAt; next.YearDay() != 1 {
		t.Errorf("after the tick that was due comes %v", next)
	}
}

func TestThousandsDueAtOnceTickOnceEachInShortTransactions(t *testing.T) {
	s := newSite(t)
	s.put("a", hourly)
	s.multiply(1999)
	s.Execute(passing("1 hour"))
	var dispatchers sync.WaitGroup
	for range 3 {
		dispatchers.Go(func() {
			step := schedule.Stepper(s.pool)
			for {
				pause, err := step(t.Context())
				if err != nil {
					t.Error(err)
				}
				if err != nil || pause > time.Second {
					return
				}
				time.Sleep(pause)
			}
		})
	}
	dispatchers.Wait()
	s.expect(2000, countJobs)
	s.expect(2000, "select count(distinct key) from sluice.jobs")
	s.expect(0, "select count(*) from (select from sluice.arrivals group by xid having count(*) > 50) long")
}

func TestABrokenScheduleStopsNoOther(t *testing.T) {
	s := newSite(t)
	step := s.stepper(s.pool)
	s.Target("doomed", "https://app.example.com/", "")
	s.put("refused", `{"cron": "@every 1h", "job": {"target": "doomed"}}`)
	s.put("vetoed", `{"cron": "@every 1h", "job": {"target": "t", "key": "vetoed"}}`)
	for _, name := range []string{"locked", "unreadable", "well"} {
		s.put(name, hourly)
	}
	s.Call(409, "DELETE", "/v1/targets/doomed", "")
	s.Call(204, "DELETE", "/v1/targets/doomed?force=true", "")
	s.Execute(`alter table sluice.jobs add check (key <> 'vetoed');
		update sluice.schedules set cron = '@fortnightly' where name = 'unreadable';` + passing("1 hour"))
	tick := *s.get("unreadable").NextRunAt
	lock := s.begin("select from sluice.timers where schedule = 'locked' for update")
	step()
	s.expect(1, countQueued)
	for name, want := range map[string]string{
		"refused":    `job.target: there is no target "doomed"`,
		"vetoed":     "job: the database refused it with SQLSTATE 23514",
		"unreadable": "this version of Sluice can't read the schedule",
	} {
		if got := s.get(name); got.LastError == nil || !strings.HasPrefix(*got.LastError, want) || got.LastJob != nil {
			t.Errorf("%s: got %+v, want the error %s", name, got, want)
		}
	}
	if next := s.get("unreadable").NextRunAt; !next.Equal(tick) {
		t.Errorf("the tick at %v was not kept for a version that can read it", tick)
	}
	check(t, lock.Rollback(t.Context()))
	step()
	s.expect(2, countQueued)
	s.Call(200, "POST", "/v1/schedules/unreadable/pause", "")
	s.Call(409, "POST", "/v1/schedules/unreadable/resume", "")
	s.Call(200, "PUT", "/v1/schedules/unreadable", hourly)

	s.Target("doomed", "https://app.example.com/", "")
	s.Execute(passing("1 hour"))
	step()
	if mended, replaced := s.get("refused"), s.get("unreadable"); mended.LastError != nil || mended.Refused != nil || mended.LastJob == nil || replaced.LastError != nil {
		t.Errorf("once mended: %+v and %+v", mended, replaced)
	}
}

func TestATickInDoubtMakesOneJob(t *testing.T) {
	for name, fault := range map[string]pgtest.Fault{"answer lost": pgtest.LoseAnswer, "sent late": pgtest.HoldRequest} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			proxy := pgtest.NewProxy(t, s.DatabaseURL)
			step := schedule.Stepper(s.open(proxy.URL(), 1))
			s.put("doubtful", hourly)
			tick := func() error {
				s.Execute(passing("1 hour"))
				_, err := step(t.Context())
				return err
			}
			// With its statements prepared, and another name in the look, only the tick has the marker.
			check(t, tick())
			s.Call(204, "DELETE", "/v1/schedules/doubtful", "")
			s.put("marked", hourly)
			fired := proxy.Intercept([]byte("marked"), fault)
			if tick() == nil {
				t.Fatal("the tick was not cut")
			}
			<-fired
			if fault == pgtest.LoseAnswer {
				s.AwaitCount(2, countJobs)
			}
			_, err := step(t.Context())
			check(t, err)
			s.expect(2, countJobs)
			if fault == pgtest.HoldRequest {
				// The late call leaves no trace of its own to wait for.
				s.Execute(`create table public.calls ();
					alter function sluice.run_ticks rename to true_ticks;
					create function sluice.run_ticks(text[], bigint[], timestamptz[], text[])
					returns table (place integer, refusal text, dead_job text) language sql security definer
					as 'insert into public.calls default values; select * from sluice.true_ticks($1, $2, $3, $4)'`)
				proxy.Restore()
				s.AwaitCount(1, "select count(*) from public.calls")
				s.expect(2, countJobs)
			}
		})
	}
}

func TestATimerBehindTheEarliestIsFound(t *testing.T) {
	s := newSite(t)
	step := s.stepper(s.pool)
	s.put("a", hourly)
	step()

	// A change that commits after a look, and after later transactions.
	late := s.begin(passing("1 hour"))
	s.Target("other", "https://app.example.com/", "")
	step()
	check(t, late.Commit(t.Context()))
	step()
	s.expect(1, countJobs)

	// A failover undoes the tick.
	step()
	s.Execute("update sluice.timers set next_run_at = now(), due_at = now(); update sluice.epoch set value = default")
	step()
	s.expect(2, countJobs)

	// A new schedule, and a resumed one, wake the dispatcher at their time.
	s.put("soon", `{"cron": "@every 1s", "job": {"target": "t"}}`)
	for range 2 {
		if pause := step(); pause > time.Second {
			t.Errorf("the dispatcher sleeps for %v", pause)
		}
		s.Call(200, "POST", "/v1/schedules/soon/pause", "")
		step()
		s.Call(200, "POST", "/v1/schedules/soon/resume", "")
	}
}

func TestRestartsMoreOftenThanTicksForgetNothing(t *testing.T) {
	s := newSite(t)
	r := sluicetest.NewReceiver(t, nil)
	s.put("a", fmt.Sprintf(`{"cron": "@every 2s", "job": {"url": %q, "body": { "n": 1.0 }}}`, r.URL))
	pgtest.Eventually(t, "a tick", func() bool {
		s.Dispatcher().Stop()
		return s.Count(countJobs) > 0
	})
	s.Dispatcher()
	if body := r.Await(1)[0].Body; body != `{ "n": 1.0 }` {
		t.Errorf("the target got %s", body)
	}
}

func TestDispatchersTickByTheDatabasesClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []string{"-2 minutes", "2 minutes"} {
		t.Run(skew, func(t *testing.T) {
			s := newSite(t)
			for _, name := range []string{"clock_timestamp", "statement_timestamp", "now"} {
				s.Execute(fmt.Sprintf(`alter function pg_catalog.%[1]s rename to true_%[1]s;
					create function pg_catalog.%[1]s() returns timestamptz language sql return pg_catalog.true_%[1]s() + interval '%[2]s'`, name, skew))
			}
			s.Call(200, "POST", "/v1/targets/t/pause", "")
			first := sluicetest.Decode[schedule.Schedule](t, s.Call(201, "PUT", "/v1/schedules/a", `{"cron": "@every 1s", "job": {"target": "t"}}`)).NextRunAt
			s.Dispatcher()
			s.Dispatcher()
			pgtest.Eventually(t, "two ticks", func() bool { return s.Count(countJobs) >= 2 })
			// No job comes before its tick, so the nth is at least n-1 seconds after the first tick.
			s.expect(0, fmt.Sprintf(`select count(*) from (select created_at, row_number() over (order by id) - 1 as n from sluice.jobs) j
				where created_at - n * interval '1 s' - '%s' not between '0' and '1 minute'`, first.Format(time.RFC3339Nano)))
			if off := s.get("a").NextRunAt.Sub(*first); off%time.Second != 0 {
				t.Errorf("the ticks have drifted to %v after the first", off)
			}
		})
	}
}
