package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func (c cluster) act(action, id string) job.Job {
	c.t.Helper()
	return sluicetest.Decode[job.Job](c.t, c.Call(200, post, "/v1/jobs/"+id+"/"+action, ""))
}

func (c cluster) bulk(action, body, want string) {
	c.t.Helper()
	equal(c.t, action+" "+body, strings.TrimSpace(c.Call(200, post, "/v1/jobs/"+action, body).Body), want)
}

type jobList struct {
	Items []job.Listed
	Next  *string
}

func TestAWaitingJobIsCanceledOnceAndCanBeReplayed(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(email(`"delay": "1h", "priority": 3`))
	if j := c.act("cancel", id); j.State != "canceled" || j.FinishedAt == nil || j.NextAttemptAt != nil {
		t.Errorf("after cancel: %+v", j)
	}
	c.refuses(409, "the job can't be canceled: it has finished, and is canceled", post, "/v1/jobs/"+id+"/cancel", "")
	if j := c.act("retry", id); j.State != "ready" || j.ID != id || j.FinishedAt != nil || j.RetriedAt == nil {
		t.Errorf("after retry: %+v", j)
	}
	equal(t, "its priority", c.Count("select priority from sluice.queue"), 3)
}

func TestRetryMakesAScheduledJobDueAndLeavesAReadyOneInItsPlace(t *testing.T) {
	t.Parallel()
	c := start(t)
	ready, later := c.Job(c.Enqueue(email(`"body": 1`))), c.Enqueue(email(`"delay": "1h"`))
	equal(t, "state", c.act("retry", later).State, "ready")
	equal(t, "due", *c.act("retry", ready.ID).NextAttemptAt, *ready.NextAttemptAt)
}

func TestAnActionNeedsTheWholeIDAndTakesNoOptions(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(email(`"delay": "1h"`))
	for _, action := range []string{"/cancel", "/retry"} {
		c.refuses(404, "there is no job", post, "/v1/jobs/"+id[:20]+strings.Repeat("0", 32)+action, "")
		c.refuses(404, "there is no job", post, "/v1/jobs/7"+action, "")
		c.refuses(422, "dry_run: is unknown", post, "/v1/jobs/"+id+action, `{"dry_run": true}`)
		c.refuses(422, "dry_run: is unknown", post, "/v1/jobs/"+id+action+"?dry_run=true", "")
	}
	equal(t, "state", c.Job(id).State, "scheduled")

	answer := c.Call(200, post, "/v1/jobs/"+id+"/cancel", "", "Authorization", "Bearer "+sluicetest.EnqueueToken)
	names := slices.Sorted(maps.Keys(sluicetest.Decode[map[string]json.RawMessage](t, answer)))
	equal(t, "an enqueue token sees", strings.Join(names, " "), "created_at finished_at id next_attempt_at state")
}

func TestCancelFreesAnIdempotencyKeyAndAReplayTakesItBack(t *testing.T) {
	t.Parallel()
	c := start(t)
	spec := email(`"idempotency_key": "k"`)
	first := c.Enqueue(spec)
	c.act("cancel", first)
	second := c.Enqueue(spec)
	if second == first {
		t.Fatal("the key was not freed")
	}
	c.refuses(409, "the job can't run again: since it was canceled, another has taken", post, "/v1/jobs/"+first+"/retry", "")
	c.act("cancel", second)

	c.bulk("retry", `{"state": "canceled"}`, `{"count":1,"skipped":1}`)
	equal(t, "the key's job", c.Enqueue(spec), first)
	equal(t, "the other", c.Job(second).State, "canceled")
}

func TestADeletedTargetsJobsAreNotReplayedToItsNamesake(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(`{"target": "email"}`)
	c.Call(204, del, "/v1/targets/email?force=true", "")
	c.Target("email", hook, "")
	c.refuses(409, `the job can't run again: its target, "email", was deleted`, post, "/v1/jobs/"+id+"/retry", "")
	c.bulk("retry", `{"state": "canceled", "target": "email"}`, `{"count":0,"skipped":1}`)
}

func TestBulkActionsTakeWhatMatchesInManyTransactions(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Target("other", hook, "")
	c.EnqueueMany(5000, func(i int) string {
		return fmt.Sprintf(`{"target": %q, "key": "k%d", "delay": "1h"}`, []string{"email", "other"}[i%2], i%5)
	})
	const canceled = "select count(*) from sluice.finished where state = 'canceled' and target = 'email'"
	c.bulk("cancel", `{"state": "scheduled", "target": "EMAIL", "dry_run": true}`, `{"count":2500}`)
	c.bulk("cancel?dry_run=true", `{"state": "scheduled", "key": "k1", "target": null}`, `{"count":1000}`)
	c.bulk("cancel", `{"state": "ready"}`, `{"count":0}`)
	equal(t, "canceled by dry runs", c.Count(canceled), 0)

	c.bulk("cancel", `{"state": "scheduled", "target": "email"}`, `{"count":2500}`)
	equal(t, "canceled", c.Count(canceled), 2500)
	equal(t, "transactions", c.Count("select count(distinct xmin::text) from sluice.finished"), 3)
	c.bulk("retry", `{"state": "scheduled", "key": "k0"}`, `{"count":500}`)
	c.bulk("retry", `{"state": "dead"}`, `{"count":0}`)
	c.bulk("retry", `{"state": "canceled"}`, `{"count":2500}`)
	c.bulk("cancel", `{"state": "ready", "dry_run": true}`, `{"count":3000}`)
	equal(t, "replayed jobs that are due before an older one", c.Count(`
		select count(*) from (select due_at < lag(due_at) over (order by job_id) as early from sluice.queue where target = 'email') j where early`), 0)
}

func TestBadFiltersAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(`{"target": "email"}`)
	for body, detail := range map[string]string{
		``:                                   "state: is required",
		`{"target": "email", "state": null}`: "state: is required",
		`{"state": "failed"}`:                `state: "failed" is not one of scheduled, ready,`,
		`{"state": []}`:                      `state: "" is not one of`,
		`{"state": ["unfinished", "dead"]}`:  "state: you can't cancel a job that is dead",
		`{"state": "ready", "idempotency_key": ""}`: "idempotency_key: is empty",
		`{"state": [1]}`:                                               "state: must be a string",
		`{"state": "dead"}`:                                            "state: you can't cancel a job that is dead",
		`{"state": "ready", "target": ""}`:                             "target: is not a target's name",
		`{"state": "ready", "traget": "x"}`:                            `traget: is an unknown field; did you mean "target"?`,
		`{"state": "ready", "dry_run": "true"}`:                        "dry_run: must be true or false",
		`{"state": "ready", "limit": 1}`:                               "limit: is an unknown field",
		`{"state": "ready", "parent": "7"}`:                            `parent: "7" is not a job id`,
		`{"state": "ready", "key": "a\u0000"}`:                         "key: has a NUL",
		`{"state": "ready", "since": "2h"}`:                            "since: ",
		`{"state": "ready", "state": "running"}`:                       "state: is given twice",
		`{"state": "ready", "finished_since": "2020-01-01T00:00:00Z"}`: "finished_since, finished_until: no ready job has finished",
		`{"state": "ready", "since": "2020-01-02T00:00:00Z", "until": "2020-01-01T00:00:00Z"}`: "until: is before since",
	} {
		c.refuses(422, detail, post, "/v1/jobs/cancel", body)
	}
	c.refuses(422, "state: you can't retry a job that is running", post, "/v1/jobs/retry", `{"state": "running"}`)
	for query, detail := range map[string]string{
		"status=dead": `status: is an unknown field; did you mean "state"?`, "state=": "state: ", "limit=0": "limit: 0 is not between",
		"cursor=ZW1haWw": `cursor: is not the "next"`, "cursor=__________8": `cursor: is not the "next"`, "key=%ff": "key: is not valid UTF-8",
	} {
		c.refuses(422, detail, get, "/v1/jobs?"+query, "")
	}
	equal(t, "state", c.Job(id).State, "ready")
}

func TestAReplayThatMeetsAHeldLockSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.EnqueueMany(1500, func(int) string { return `{"target": "email"}` })
	c.bulk("cancel", `{"state": "ready"}`, `{"count":1500}`)
	tx, err := c.DB.Begin(t.Context())
	if err == nil {
		defer func() { _ = tx.Rollback(context.Background()) }() // It may have ended already.
		_, err = tx.Exec(t.Context(), "select from sluice.finished where job_id = 1500 for update")
	}
	if err != nil {
		t.Fatal(err)
	}
	answer := c.refuses(503, "the database did not answer in time, because another transaction holds a lock, after at least 1000 jobs were done", post, "/v1/jobs/retry", `{"state": "canceled"}`)
	if err := tx.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	// Those that it replayed end in the same state again.
	c.bulk("cancel", `{"state": "ready"}`, `{"count":1000}`)
	_, until, _ := strings.Cut(answer.Body, "with finished_until ")
	until, _, _ = strings.Cut(until, ",")
	c.bulk("retry", `{"state": "canceled", "finished_until": "`+until+`"}`, `{"count":500}`)
}

func TestActionsAtOnceTakeEachJobOnce(t *testing.T) {
	t.Parallel()
	c := start(t)
	const jobs = 2500
	c.EnqueueMany(jobs, func(i int) string { return email(fmt.Sprintf(`"idempotency_key": "%d"`, i)) })
	for _, tc := range [][2]string{{"cancel", "ready"}, {"retry", "canceled"}} {
		var group sync.WaitGroup
		answers := make([]sluicetest.Answer, 3)
		for i := range answers {
			group.Go(func() { answers[i], _ = c.Try(post, "/v1/jobs/"+tc[0], `{"state": "`+tc[1]+`"}`) }) // Its status tells.
		}
		group.Wait()
		var sum job.Tally
		for _, answer := range answers {
			equal(t, answer.Body, answer.Status, 200)
			tally := sluicetest.Decode[job.Tally](t, answer)
			sum.Count, sum.Skipped = sum.Count+tally.Count, sum.Skipped+tally.Skipped
		}
		equal(t, tc[0], sum, job.Tally{Count: jobs})
	}
	equal(t, "keys", c.Count("select count(*) from sluice.idempotency_keys"), jobs)
}

func TestJobsAreListedNewestFirstInPages(t *testing.T) {
	t.Parallel()
	c := start(t)
	equal(t, "no jobs", strings.TrimSpace(c.Call(200, get, "/v1/jobs", "").Body), `{"items":[],"next":null}`)
	ids := c.EnqueueMany(4, func(int) string { return email(`"key": "a&b", "headers": {"X-Token": "hush"}`) })
	c.Execute(`insert into sluice.attempts values (4, now() - interval '1 s', 0, 1, 500, false, null, 'x'), (4, now(), 0, 2, 502, false, null, 'secret')`)

	answer := c.Call(200, get, "/v1/jobs?limit=2&key=a%26b&target=email&since=2020-01-01+00:00:00Z", "")
	first := sluicetest.Decode[jobList](t, answer)
	if strings.Contains(answer.Body, "hush") || strings.Contains(answer.Body, `"response"`) {
		t.Errorf("the list shows too much: %s", answer.Body)
	}
	c.Enqueue(email(`"key": "a&b"`))
	second := sluicetest.Decode[jobList](t, c.Call(200, get, "/v1/jobs?limit=2&cursor="+*first.Next, ""))
	var got []string
	for _, j := range slices.Concat(first.Items, second.Items) {
		got = append(got, j.ID)
	}
	if slices.Reverse(got); !slices.Equal(got, ids) || second.Next != nil {
		t.Errorf("listed %v, and next is %v; want %v and no more", got, second.Next, ids)
	}
	if last := first.Items[0].LastAttempt; last == nil || *last.Status != 502 || first.Items[1].LastAttempt != nil {
		t.Errorf("the last attempts are wrong: %s", answer.Body)
	}
}
