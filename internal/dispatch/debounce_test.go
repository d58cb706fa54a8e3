package dispatch_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func debounced(key, more string) string {
	return `{"target": "t", "debounce_key": "` + key + `"` + more + `}`
}

const inAnHour = `, "delay": "1h"`

func expectReplaced(t *testing.T, c *sluicetest.Cluster, id, by string) {
	t.Helper()
	if j := c.Await(id, job.Canceled); j.ReplacedBy == nil || *j.ReplacedBy != by || len(j.Attempts) > 0 {
		t.Errorf("a job was replaced by %v after the attempts %v, want by %s", j.ReplacedBy, attemptsOf(j), by)
	}
}

func TestTheLastJobOfADebounceKeyReplacesThoseThatHaveNotStarted(t *testing.T) {
	for _, settings := range []string{"", `"batch": {}`, `"per_key": {"ordered": true}`} {
		t.Run(settings, func(t *testing.T) {
			c, r := setup(t, settings, nil)
			c.Target("other", r.URL, "")
			untouched := []string{c.Enqueue(debounced("b", inAnHour)), c.Enqueue(`{"target": "other", "debounce_key": "a", "delay": "1h"}`)}
			// With no alarms, only the check after a claim is left to replace them.
			ids := c.EnqueueMany(30, func(i int) string { return debounced("a", `, "key": "k"`+[]string{"", `, "delay": 0`}[i%2]) })
			c.Execute("update sluice.queue set alarm = null")
			c.Dispatcher()
			c.Await(ids[29], job.Succeeded)
			for _, id := range ids[:29] {
				expectReplaced(t, c, id, ids[29])
			}

			const once = inAnHour + `, "key": "k", "idempotency_key": "once"`
			reminder := c.Enqueue(debounced("a", once))
			moved := c.Enqueue(debounced("a", `, "key": "k", "delay": "2h"`))
			expectReplaced(t, c, reminder, moved)
			if again := c.Enqueue(debounced("a", once)); again != reminder {
				t.Error("a repeat of a replaced job was enqueued anew")
			}
			now := c.Enqueue(debounced("a", `, "key": "k"`))
			c.Await(now, job.Succeeded)
			expectReplaced(t, c, moved, now)
			for _, id := range untouched {
				if state := c.Job(id).State; state != job.Scheduled {
					t.Errorf("a job of another key or target is %s", state)
				}
			}
			c.Call(200, "POST", "/v1/jobs/"+reminder+"/retry", "")
			if c.Await(reminder, job.Succeeded).ReplacedBy != nil || len(r.Deliveries()) != 3 {
				t.Errorf("after a replay, %d requests have been made, want 3", len(r.Deliveries()))
			}
		})
	}
}

func TestAJobThatHasStartedIsNotReplaced(t *testing.T) {
	release := make(chan struct{})
	c, r := setup(t, `"retry": {"min_backoff": "1h"}`, holdFirst(release, 500))
	c.Dispatcher()
	started := c.Enqueue(debounced("a", ""))
	r.AwaitOpen(1)
	second, third := c.Enqueue(debounced("a", inAnHour)), c.Enqueue(debounced("a", inAnHour))
	expectReplaced(t, c, second, third)
	close(release)
	c.Await(started, job.Scheduled)
	expectReplaced(t, c, third, c.Enqueue(debounced("a", inAnHour)))
	if state := c.Job(started).State; state != job.Scheduled {
		t.Errorf("a job that waits for its retry is %s", state)
	}
}

func TestDebounceIsExactForTransactionsThatCommitLateOrRollBack(t *testing.T) {
	c, _ := setup(t, "", nil)
	c.Dispatcher()
	const arguments = "'t', debounce_key => 'a', delay => '1 hour'"
	first := c.Enqueue(debounced("a", inAnHour))
	// None of these waits for another.
	lateTx, late := enqueueUncommitted(t, c, arguments)
	laterTx, later := enqueueUncommitted(t, c, arguments)
	second := c.Enqueue(debounced("a", inAnHour))
	undone, _ := enqueueUncommitted(t, c, arguments)
	expectReplaced(t, c, first, second)

	check(t, undone.Rollback(t.Context()))
	check(t, lateTx.Commit(t.Context()))
	expectReplaced(t, c, late, second)
	c.Call(200, "POST", "/v1/jobs/"+second+"/retry", "")
	c.Await(second, job.Succeeded)

	// What this transaction changed came after the last job had run, so its own stays, until another replaces it.
	check(t, laterTx.Commit(t.Context()))
	c.AwaitCount(1, "select count(*) from sluice.queue where alarm is null")
	expectReplaced(t, c, later, c.Enqueue(debounced("a", "")))
}

func TestToCancelTheLastJobOfAKeyLeavesNoEarlierOne(t *testing.T) {
	c, _ := setup(t, "", nil)
	first, second := c.Enqueue(debounced("a", inAnHour)), c.Enqueue(debounced("a", inAnHour))
	c.Call(200, "POST", "/v1/jobs/"+second+"/cancel", "")
	expectReplaced(t, c, first, second)
}

func TestOfRacingProducersOneJobForEachKeyIsLeft(t *testing.T) {
	c, r := setup(t, "", nil)
	startDispatchers(c, 3)
	var producers sync.WaitGroup
	for p := range 6 {
		producers.Go(func() {
			for i := range 40 {
				key := fmt.Sprint("k", i%4)
				if p%2 == 0 {
					c.Enqueue(debounced(key, inAnHour))
				} else if _, err := c.DB.Exec(t.Context(), "select sluice.enqueue('t', debounce_key => '"+key+"', delay => '1 hour'), pg_sleep(random() / 50)"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	// More than one call of sluice.debounce reads.
	c.EnqueueMany(6000, func(int) string { return debounced("k0", inAnHour) })
	producers.Wait()
	c.AwaitCount(4, "select count(*) from sluice.queue")
	c.AwaitCount(4, "select count(*) from sluice.queue where job_id in (select max(id) from sluice.jobs group by options)")
	c.AwaitCount(6236, "select count(*) from sluice.finished where replaced_by is not null")
	if len(r.Deliveries()) > 0 {
		t.Error("a job was sent before its time")
	}
}

func TestUnderASteadyStreamOneJobGoesEveryDebounceMax(t *testing.T) {
	c, r := setup(t, "", nil)
	startDispatchers(c, 2)
	var last string
	pgtest.Eventually(t, "three jobs to go", func() bool {
		for range 10 {
			last = c.Enqueue(debounced("a", `, "delay": "1s", "debounce_max": "1s"`))
		}
		return len(r.Deliveries()) >= 3
	})
	c.Await(last, job.Succeeded)
	// Each goes no sooner than debounce_max after the first job that came when the one before it was due.
	d := r.Deliveries()
	if span := c.Job(last).FinishedAt.Sub(d[0].At); len(d) > 2+2*int(span/time.Second+1) {
		t.Errorf("%d jobs went in %v", len(d), span)
	}
}

func TestALateCommitThatFillsARoundOfDebounceHidesNoJob(t *testing.T) {
	c, _ := setup(t, "", nil)
	d := c.Dispatcher()
	c.AwaitCount(1, "select count(*) from sluice.current_epoch")
	d.Stop()
	const most, enqueue = 10, `select sluice.enqueue('t', debounce_key => 'k', delay => '1h') from generate_series(1, %d)`
	c.Execute(fmt.Sprintf(enqueue, most))
	c.Execute(fmt.Sprintf(enqueue, 1))
	late, err := c.DB.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = late.Rollback(t.Context()) }()
	if _, err := late.Exec(t.Context(), fmt.Sprintf(enqueue, most)); err != nil {
		t.Fatal(err)
	}
	c.Execute(fmt.Sprintf(enqueue, 1))

	var memo *string
	weigh := func() (more bool) {
		row := c.DB.QueryRow(t.Context(), `select memo::text, more from sluice.debounce('{t}', '{k}', array[$1::text::jsonb], $2)`, memo, most)
		if err := row.Scan(&memo, &more); err != nil {
			t.Fatal(err)
		}
		return more
	}
	more := weigh()
	if err := late.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	for more {
		more = weigh()
	}
	if left := c.Count("select count(*) from sluice.queue"); left != 1 {
		t.Errorf("%d jobs of the key are left", left)
	}
}
