package api_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestNoJobStartsOnceACancelOfUnfinishedHasAnswered(t *testing.T) {
	t.Parallel()
	c := start(t)
	const slots = 4
	// The target is quick, so jobs are claimed ahead. Every fifth request fails, so jobs keep changing state.
	var requests atomic.Int64
	receiver := sluicetest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(20 * time.Millisecond)
		if requests.Add(1)%5 == 0 {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	c.Target("busy", receiver.URL, fmt.Sprintf(`"concurrency": %d, "retry": {"min_backoff": "10ms", "max_backoff": "10ms"}`, slots))
	c.EnqueueMany(1000, func(i int) string { return fmt.Sprintf(`{"target": "busy", "delay": %d}`, i%10/9*3600) })
	c.Target("other", receiver.URL, "")
	other := c.Enqueue(`{"target": "other", "delay": "1h"}`)
	c.Dispatcher()
	pgtest.Eventually(t, "jobs to be claimed ahead", func() bool {
		return requests.Load() > 30 && c.Count("select count(owner) from sluice.queue") > 3*slots
	})

	tally := sluicetest.Decode[job.Tally](t, c.Call(200, post, "/v1/jobs/cancel", `{"state": "unfinished", "target": "busy"}`))
	seen := len(receiver.Deliveries())
	c.AwaitCount(1, "select count(*) from sluice.queue")

	// Only requests that were open may still have been on their way.
	if late := len(receiver.Deliveries()) - seen; late > slots {
		t.Errorf("%d requests came after the answer", late)
	}
	canceled := c.Count("select count(*) from sluice.finished where state = 'canceled'")
	if canceled < 100 || canceled > tally.Count || canceled+c.Count("select count(*) from sluice.finished where state = 'succeeded'") != 1000 {
		t.Errorf("the answer counted %d, and %d were canceled", tally.Count, canceled)
	}
	equal(t, "another target's job", c.Job(other).State, "scheduled")
}

func TestACancelAnswersOnlyOnceTheOwnerHasHeededIt(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(`{"target": "email"}`)
	c.Execute(`insert into sluice.dispatchers (id, expires_at, version, knows) values (7, now() + interval '1 hour', 'silent', 99);
		update sluice.queue set owner = 7, claim = 1, claimed_at = now()`)
	pool := sluicetest.Connect(t, c.DB.Config().ConnString())
	unfinished := &job.Filter{States: []string{job.Scheduled, job.Ready, job.Running}}
	for name, cancel := range map[string]func(context.Context) error{
		"one": func(ctx context.Context) error { return job.Cancel.One(ctx, pool, tester, id) },
		"all": func(ctx context.Context) error {
			_, err := job.Cancel.All(ctx, pool, tester, unfinished, false)
			return err
		},
	} {
		for _, then := range []string{"", "update sluice.queue set cancel_heeded = true", "update sluice.dispatchers set expires_at = now()"} {
			c.Execute(`update sluice.queue set cancel_heeded = false; update sluice.dispatchers set expires_at = now() + interval '1 hour'`)
			ctx, leave := context.WithCancel(t.Context())
			done, before := make(chan error, 1), pool.Stat().AcquireCount()
			go func() { done <- cancel(ctx) }()
			pgtest.Eventually(t, "it to look again and again", func() bool { return pool.Stat().AcquireCount() > before+8 })
			equal(t, name+" has answered", len(done), 0)
			if then == "" {
				leave()
				equal(t, name+" unconfirmed", problem.KindOf(<-done), problem.Busy)
			} else {
				c.Execute(then)
				equal(t, name+" after "+then, <-done, nil)
			}
			leave()
		}
	}
	history := c.Job(id).History
	equal(t, "events", fmt.Sprint(len(history), history[0].Was), "1running")
}

func TestAFilterTakesSeveralStates(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.EnqueueMany(6, func(int) string { return `{"target": "email"}` })
	c.Execute(`update sluice.queue set due_at = now() + interval '1 hour' where job_id = 1;
		update sluice.queue set owner = 7, claim = 1 where job_id = 3;
		select sluice.end_jobs('{4}', 'succeeded'), sluice.end_jobs('{5}', 'dead'), sluice.end_jobs('{6}', 'canceled')`)
	for query, want := range map[string]string{
		"unfinished": "running ready scheduled", "ready,scheduled": "ready scheduled", "Dead,+cancelled,running": "canceled dead running",
	} {
		var got []string
		for _, j := range sluicetest.Decode[jobList](t, c.Call(200, get, "/v1/jobs?state="+query, "")).Items {
			got = append(got, j.State)
		}
		equal(t, query, strings.Join(got, " "), want)
	}
	c.bulk("cancel", `{"state": ["ready", "scheduled"], "dry_run": true}`, `{"count":2}`)
	c.bulk("retry", `{"state": "unfinished", "dry_run": true}`, `{"count":2}`)
	c.bulk("retry", `{"state": ["scheduled", "dead", "canceled"]}`, `{"count":3}`)
	c.bulk("cancel", `{"state": "ready", "dry_run": true}`, `{"count":4}`)
	c.bulk("cancel", `{"state": "unfinished"}`, `{"count":5}`)
}

func TestAJobIsNotReplayedUntilItsTargetHasBeenMade(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(`{"target": "email"}`)
	c.Execute("select sluice.end_jobs('{1}', 'dead'); update sluice.targets set deleted = true")
	c.refuses(409, `the job can't run again yet: there is no target "email"`, post, "/v1/jobs/"+id+"/retry", "")
	c.bulk("retry", `{"state": "dead"}`, `{"count":0,"skipped":1}`)
	c.Target("email", hook, "")
	equal(t, "state", c.act("retry", id).State, "ready")
}

var tester = access.Admin("test", slog.New(slog.DiscardHandler))
