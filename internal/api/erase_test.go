package api_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestErasureLeavesNoCopy(t *testing.T) {
	t.Parallel()
	c := start(t)
	release := make(chan struct{})
	// Each answer has the job's body, and so has each callback, and the answer to that.
	talker := sluicetest.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Sluice-Attempt") == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, "hush") // The attempt shows whether it came.
	})
	slow := sluicetest.NewReceiver(t, sluicetest.Hold(release))
	c.Target("talker", talker.URL, `"retry": {"max_backoff": "1ms"}`)
	c.Target("slow", slow.URL, "")
	c.Target("parked", hook, `"per_key": {"ordered": true}`)
	c.Call(200, post, "/v1/targets/parked/pause", "")
	enqueue := func(more string) string {
		return c.Enqueue(`{"target": "talker", "body": "hush", "headers": {"X-A": "hush"}, ` + more + `}`)
	}
	told := enqueue(`"key": "ada", "idempotency_key": "hush", "on_success": "talker"`)
	enqueue(`"key": "ada", "on_success": "parked"`)
	busy, waiting := enqueue(`"key": "ada", "on_success": "slow"`), enqueue(`"key": "ada", "delay": "1h"`)
	child := c.Enqueue(`{"target": "parked", "key": "bob", "parent": "` + told + `"}`)
	c.Dispatcher()
	slow.AwaitOpen(1)
	c.AwaitCount(4, "select count(*) from sluice.finished")

	c.refuses(422, "the filter is empty", post, "/v1/jobs/delete", `{"dry_run": false, "key": null}`)
	c.refuses(409, "the job can't be erased: it is scheduled; cancel it first", del, "/v1/jobs/"+waiting, "")
	c.refuses(409, "the job can't be erased yet", del, "/v1/jobs/"+busy, "")
	c.refuses(422, "dry_run", del, "/v1/jobs/"+told+"?dry_run=true", "")
	erase := func(filter string) job.Tally {
		return sluicetest.Decode[job.Tally](t, c.Call(200, post, "/v1/jobs/delete", filter))
	}
	// Callbacks have their job's key. One that waits goes with its job; one that runs keeps its job too.
	equal(t, "a dry run", erase(`{"key": "ada", "dry_run": true}`), job.Tally{Count: 4, Skipped: 3})
	equal(t, "jobs", c.Count(countJobs), 8)
	c.Call(204, del, "/v1/jobs/"+told, "")
	c.Call(404, del, "/v1/jobs/"+told, "")
	equal(t, "by key", erase(`{"key": "ada"}`), job.Tally{Count: 2, Skipped: 3})
	close(release)
	c.Call(200, post, "/v1/jobs/"+waiting+"/cancel", "")
	c.AwaitCount(3, "select count(*) from sluice.finished")
	equal(t, "by target", erase(`{"target": "talker"}`), job.Tally{Count: 2})

	equal(t, "a job that only named it as its parent", c.Job(child).State, job.Ready)
	var left []string
	for _, table := range []string{"jobs", "queue", "finished", "attempts", "idempotency_keys"} {
		left = append(left, "(select count(*) from sluice."+table+")")
	}
	equal(t, "rows that are left", c.Count("select "+strings.Join(left, " + ")), 2)
	equal(t, "its idempotency key is free", c.receipt("/v1/jobs", `{"target": "talker", "idempotency_key": "hush"}`).Duplicate, false)
}

func TestAnEmptyKeyErasesNothing(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(`{"target": "email"}`)
	c.Call(200, post, "/v1/jobs/"+id+"/cancel", "")
	for _, query := range []string{"key=", "key=&target=email", "idempotency_key=", "parent=", "target=", "state="} {
		c.Call(422, post, "/v1/jobs/delete?"+query, "")
	}
	equal(t, "the job without a key", c.Job(id).State, "canceled")
}
