package lease

import (
	"testing"
	"time"
)

const callbacks = "select count(*) from sluice.jobs join sluice.queue on id = job_id where parent is not null and queue.target = 'after'"

// report selects a field of the one callback's body.
func report(field string) string {
	return "(select convert_from(body, 'UTF8')::json ->> '" + field + "' from sluice.jobs where parent is not null)"
}

func TestARepeatedOrLateOutcomeMakesNoSecondCallback(t *testing.T) {
	q := newQueue(t)
	q.exec(`update sluice.targets set settings = '{"on_success": "after", "on_dead": "after"}'`)
	q.enqueue(1, 0)
	late := q.claimer()
	lost := outcomes(late.claim(1, 1), Dead)
	late.expire()
	q.recover()

	c := q.claimer()
	done := outcomes(c.claim(1, 1), Succeeded)
	done[0].CallsBack = true
	check(t, late.write(t.Context(), lost))
	q.expect(0, callbacks)
	for range 2 {
		check(t, c.write(t.Context(), done))
		q.expect(1, callbacks)
	}
}

func TestAJobThatDiesWithNoAnswerGetsItsCallback(t *testing.T) {
	q := newQueue(t)
	q.exec(`update sluice.targets set settings = '{"on_dead": "after"}'`)
	q.enqueue(1, 0)
	q.exec(`update sluice.jobs set created_at = '2020-01-01Z'; update sluice.shares set outage = '{"since": "2020-01-01Z"}'`)
	check(t, q.claimer().GiveUp(t.Context(), "t", time.Hour, "gave up"))
	q.expect(1, callbacks)
	q.expect(1, "select count(*) from sluice.finished where target = 't' and "+report("state")+" = 'dead' and "+
		report("error")+" = 'gave up' and "+report("attempts")+" = '1' and "+report("status")+" is null")
}

func TestAReplayedJobWaitsOutAnOutageAfresh(t *testing.T) {
	q := newQueue(t)
	q.enqueue(1, 0)
	q.exec(`update sluice.jobs set created_at = '2020-01-01Z', retried_at = now(); update sluice.shares set outage = '{"since": "2020-01-01Z"}'`)
	check(t, q.claimer().GiveUp(t.Context(), "t", time.Hour, "gave up"))
	q.expect(0, "select count(*) from sluice.finished")
}

func TestAJobCanceledUnderAClaimNeverComesBack(t *testing.T) {
	t.Parallel()
	for way, giveBack := range map[string]func(*queue, *claimer, []Job){
		"retry":        func(_ *queue, c *claimer, jobs []Job) { c.finish(jobs, Retry) },
		"release":      func(_ *queue, c *claimer, jobs []Job) { c.finish(jobs, Released) },
		"postponement": func(_ *queue, c *claimer, jobs []Job) { c.finish(jobs, Postponed) },
		"lapse": func(q *queue, c *claimer, _ []Job) {
			q.exec("update sluice.queue set lapses = 4 where canceled")
			c.expire()
			q.recover()
		},
		"a lost answer": func(_ *queue, c *claimer, _ []Job) {
			clear(c.claimed)
			c.doubt = 1
			c.poll()
		},
	} {
		t.Run(way, func(t *testing.T) {
			q := newQueue(t)
			q.enqueue(2, 0)
			c := q.claimer()
			jobs := c.claim(2, 2)
			q.exec("update sluice.queue set canceled = true where job_id = 1")
			giveBack(q, c, jobs)
			q.expect(1, "select sum(job_id) from sluice.finished where state = 'canceled'")
			q.expect(2, "select sum(job_id) from sluice.queue where owner is null")
		})
	}
}

func TestAKeyIsForgottenOnceItsDelayedJobsAreCanceled(t *testing.T) {
	q := newQueue(t)
	q.exec("select sluice.enqueue('t', key => (n % 2)::text, priority => n % 3, delay => n * interval '1 day') from generate_series(1, 12) n")
	c := q.claimer()
	q.exec("select sluice.end_jobs(array(select job_id from sluice.queue where job_id <> 7), 'canceled')")
	c.poll()
	c.claim(10, 0)
	if next, _ := c.backlog.Next(); len(c.backlog.keys) != 1 || next.Sub(c.poller.Now()).Round(time.Hour) != 7*24*time.Hour {
		t.Errorf("it remembers %d keys, the first due at %v", len(c.backlog.keys), next)
	}
}
