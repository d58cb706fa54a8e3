package dispatch_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func expectExpired(t *testing.T, c *sluicetest.Cluster, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if j := c.Await(id, job.Dead); j.Error == nil || *j.Error != "expired" {
			t.Errorf("a dead job has the error %v and the attempts %v", j.Error, attemptsOf(j))
		}
	}
}

func TestStaleJobsAreNotSentAfterAnOutageAndAReplayDropsTheirDeadline(t *testing.T) {
	for _, settings := range []string{"", `"batch": {}`, `"per_key": {"ordered": true}`, `"rate": {"limit": 1000}`} {
		t.Run(settings, func(t *testing.T) {
			c, r := setup(t, settings, nil)
			at := time.Now().Add(-time.Minute).Format(time.RFC3339)
			ids := c.EnqueueMany(41, func(i int) string {
				return `{"target": "t", "key": "k", ` + []string{`"expires_in": "1h"}`, `"expires_in": "1ms"}`, `"expires_at": "` + at + `"}`}[min(i, 1+i%2)]
			})
			// With no alarms, only the check at the start of a request is left to stop them.
			c.Execute("update sluice.queue set alarm = null")
			c.Dispatcher()
			expectExpired(t, c, ids[1:]...)
			c.Await(ids[0], job.Succeeded)
			if n := c.Count("select count(*) from sluice.all_attempts"); len(r.Deliveries()) != 1 || n != 1 {
				t.Fatalf("%d requests were made, and %d attempts stored", len(r.Deliveries()), n)
			}
			c.Call(200, "PATCH", "/v1/targets/t", `{"max_age": "1ms"}`)
			c.Call(200, "POST", "/v1/jobs/retry?state=dead", "")
			for _, id := range ids[1:] {
				if j := c.Await(id, job.Succeeded); j.Error != nil || !j.ExpiresAt.IsZero() {
					t.Errorf("a replayed job has the error %v, and expires at %v", j.Error, j.ExpiresAt)
				}
			}
		})
	}
}

func TestJobsExpireWhileTheyCannotBeSent(t *testing.T) {
	c, r := setup(t, "", nil)
	after := calledBack(t, c)
	c.Call(200, "POST", "/v1/targets/t/pause", "")
	c.Target("failing", sluicetest.NewReceiver(t, status(500)).URL, `"retry": {"min_backoff": "1h"}`)
	before := c.Enqueue(`{"target": "t", "expires_in": "1ms"}`)
	c.Dispatcher()

	// This one commits when the dispatcher has looked past its time.
	tx, late := enqueueUncommitted(t, c, "'t', expires_in => '1 millisecond'")
	expectExpired(t, c, before, c.Enqueue(`{"target": "t", "expires_in": "100ms"}`))
	check(t, tx.Commit(t.Context()))

	retried := c.Enqueue(`{"target": "failing", "expires_in": "5s", "on_dead": "after"}`)
	delayed := c.Enqueue(`{"target": "t", "delay": "1h", "expires_in": "1ms"}`)
	expectExpired(t, c, late, retried)
	after.Await(1)
	if got := reports(t, after)[retried]; got.Attempts != 1 || *got.Error != "expired" || got.Status != nil {
		t.Errorf("the callback says %+v", got)
	}
	if j := c.Job(delayed); j.State != job.Scheduled || j.ExpiresAt.Sub(*j.NextAttemptAt) != time.Millisecond {
		t.Errorf("a delayed job is %s, due at %v, and expires at %v", j.State, j.NextAttemptAt, j.ExpiresAt)
	}
	c.Call(200, "POST", "/v1/jobs/"+delayed+"/retry", "")
	expectExpired(t, c, delayed)
	if len(r.Deliveries()) > 0 {
		t.Error("a paused target got a request")
	}
}

func TestMaxAgeHoldsForTheJobsThatWaitAlready(t *testing.T) {
	c, _ := setup(t, `"max_age": "5s"`, nil)
	c.Call(200, "POST", "/v1/targets/t/pause", "")
	c.Target("callbacks", "http://127.0.0.1:1", `"max_age": "1ms"`)
	c.Call(200, "POST", "/v1/targets/callbacks/pause", "")
	spared := c.Enqueue(`{"target": "t", "on_dead": "callbacks"}`)
	c.Call(200, "PATCH", "/v1/targets/t", `{"max_age": null}`)
	c.Dispatcher()
	c.AwaitCount(0, "select count(*) from sluice.queue where alarm is not null")
	if j := c.Job(spared); j.State != job.Ready {
		t.Fatalf("with max_age taken away, the job is %s", j.State)
	}

	c.EnqueueMany(2500, func(i int) string { return fmt.Sprintf(`{"target": "t", "key": "k%d"}`, i%3) })
	later := c.Enqueue(`{"target": "t", "delay": "1h"}`)
	c.Call(200, "PATCH", "/v1/targets/t", `{"max_age": "1ms"}`)
	c.AwaitCount(2502, "select count(*) from sluice.finished where error = 'expired'")
	c.AwaitCount(0, "select count(*) from sluice.targets where needs_alarms")
	expectExpired(t, c, c.Enqueue(plainJob))
	if j := c.Job(later); j.State != job.Scheduled || j.ExpiresAt.IsZero() {
		t.Errorf("a job that is not due yet is %s, and expires at %v", j.State, j.ExpiresAt)
	}
}

func TestARequestThatHasStartedOutlivesItsJobsExpiry(t *testing.T) {
	release := make(chan struct{})
	c, r := setup(t, `"retry": {"min_backoff": "1h"}`, func(w http.ResponseWriter, r *http.Request) {
		sluicetest.Hold(release)(w, r)
		w.WriteHeader(number(r.Header))
	})
	c.Dispatcher()
	ids := c.EnqueueMany(2, func(i int) string {
		return fmt.Sprintf(`{"target": "t", "expires_in": "5s", "headers": {"N": "%d"}}`, 200+300*i)
	})
	r.AwaitOpen(2)
	c.Target("still", r.URL, "")
	c.Call(200, "POST", "/v1/targets/still/pause", "")
	expectExpired(t, c, c.Enqueue(`{"target": "still", "expires_in": "5s"}`))
	close(release)
	c.Await(ids[0], job.Succeeded)
	expectExpired(t, c, ids[1])
}
