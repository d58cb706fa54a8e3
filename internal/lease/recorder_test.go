package lease

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func hooks(failures *atomic.Int64) Hooks {
	return Hooks{Linger: func() time.Duration { return 0 }, Requeued: func() {}, Failed: func(error) { failures.Add(1) }}
}

// record starts a Recorder on the outcomes. wait closes it and returns how many errors it met.
func (c *claimer) record(all []Outcome) (r *Recorder, wait func() int64) {
	var failures atomic.Int64
	r = NewRecorder(c.Lease, hooks(&failures))
	for _, o := range all {
		r.Add(o)
	}
	done := make(chan error, 1)
	go func() { done <- r.Run(c.t.Context()) }()
	return r, func() int64 {
		c.t.Helper()
		r.Close()
		pgtest.Eventually(c.t, "the recorder to end", func() bool { return len(done) > 0 })
		check(c.t, <-done)
		return failures.Load()
	}
}

func TestEachFateIsRecorded(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.exec("select sluice.enqueue('t', idempotency_key => i::text) from generate_series(1, 6) i")
	c.poll()
	all := outcomes(c.claim(6, 6), Succeeded)
	all[0].Attempt = Attempt{Number: 1, Started: time.Now().Add(-time.Hour), Duration: time.Second, Status: 201, Response: []byte("\x00\xff")}
	all[1].Fate = Dead
	all[2].Fate, all[2].Attempt = Canceled, Attempt{}
	all[3].Fate, all[3].Wait = Retry, time.Hour
	all[4].Fate, all[4].Attempt.Error = Released, "cut"
	all[5].Fate, all[5].Attempt = Released, Attempt{}
	if _, wait := c.record(all); wait() != 0 {
		t.Error("the recorder met errors")
	}

	q.expect(3, "select count(*) from sluice.finished where (job_id, state) in ((1, 'succeeded'), (2, 'dead'), (3, 'canceled'))")
	q.expect(1, `select count(*) from sluice.all_attempts where job_id = 1 and status = 201 and response = '\x00ff' and error is null
		and duration_us = 1e6 and now() - started_at between interval '1 hour' and interval '61 min'`)
	q.expect(0, "select count(*) from sluice.all_attempts where job_id in (3, 6)")
	q.expect(5, "select sum(job_id) from sluice.all_attempts where interrupted")
	q.expect(3, "select 21 - sum(job_id) from sluice.idempotency_keys")
	q.expect(1, "select count(*) from sluice.queue where job_id = 4 and failures = 1 and due_at > now() + interval '59 min'")
	c.poll()
	if jobs := c.claim(6, 2); jobs[0].Attempt != 1 || len(c.claimed) != 2 {
		t.Errorf("claimed %+v and holds %d; want the released jobs, at attempt 1", jobs, len(c.claimed))
	}
}

func TestAnOutcomeOfAnEarlierClaimByTheSameOwnerChangesNothing(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.enqueue(2, 0)
	c.poll()
	first := c.claim(1, 1)
	c.finish(first, Released)
	c.poll()
	second := c.claim(2, 2)

	c.finish([]Job{first[0], second[1]}, Succeeded)
	q.expect(2, "select sum(job_id) from sluice.finished")
	c.finish([]Job{first[0], second[0]}, Dead)
	q.expect(1, "select count(*) from sluice.finished where state = 'dead'")
	q.expect(3, "select count(*) from sluice.all_attempts")
}

func TestAWriteWhoseAnswerIsLostIsRepeatedAndCountsOnce(t *testing.T) {
	for _, fate := range []Fate{Succeeded, Retry} {
		t.Run(string(fate), func(t *testing.T) {
			q := newQueue(t)
			c, proxy, _ := proxied(q, "null")
			all := outcomes(c.claim(3, 3), fate)
			all[0].Attempt.Response = []byte("the-response")
			proxy.Intercept(all[0].Attempt.Response, pgtest.LoseAnswer)
			if _, wait := c.record(all); wait() == 0 {
				t.Error("no write failed")
			}
			q.expect(3, "select count(*) from sluice.all_attempts")
			q.expect(0, "select count(*) from sluice.queue where failures <> 1")
		})
	}
}

func TestARejectedOutcomeStopsNoOther(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.enqueue(20, 0)
	c.poll()
	all := outcomes(c.claim(20, 20), Succeeded)
	all[4].Attempt.Error = "text can't hold \x00"
	q.exec("alter table sluice.finished add constraint stubborn check (job_id <> 13)")
	_, wait := c.record(all)
	pgtest.Eventually(t, "all but one to land", func() bool { return q.count("select count(*) from sluice.finished") == 19 })
	q.expect(1, "select count(*) from sluice.all_attempts where job_id = 5 and status = 200 and error like '%refused to store%'")

	q.exec("alter table sluice.finished drop constraint stubborn")
	wait()
	q.expect(20, "select count(*) from sluice.finished")
}

func TestOutcomesThatPileUpAreReported(t *testing.T) {
	q := newQueue(t)
	proxy := pgtest.NewProxy(t, q.url)
	c := q.claimerVia(proxy.URL())
	q.enqueue(maxUnwritten, 0)
	c.poll()
	all := outcomes(c.claim(maxUnwritten, maxUnwritten), Succeeded)
	proxy.Cut()
	r, wait := c.record(all)
	if !r.Backlogged() {
		t.Error("not backlogged during the outage")
	}
	proxy.Restore()
	if wait(); r.Backlogged() {
		t.Error("still backlogged after it")
	}
	q.expect(maxUnwritten, "select count(*) from sluice.finished")
}

func TestAnOutcomeThatIsAlwaysRejectedDoesNotKeepAClosedRecorder(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.enqueue(2, 0)
	c.poll()
	q.exec("alter table sluice.finished add check (job_id <> 1)")
	r := NewRecorder(c.Lease, hooks(new(atomic.Int64)))
	for _, o := range outcomes(c.claim(2, 2), Succeeded) {
		r.Add(o)
	}
	r.Close()
	if err := r.Run(t.Context()); err == nil {
		t.Error("the recorder reported no loss")
	}
	check(t, c.Resign(t.Context()))
	q.expect(2, "select sum(job_id) from sluice.finished")
	q.expect(1, "select sum(job_id) from sluice.queue where owner is null")
}
