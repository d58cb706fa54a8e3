package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestWaitingSaysHowAJobEnded(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	c.Target("t", sluicetest.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			w.WriteHeader(http.StatusGone)
		}
		fmt.Fprint(w, "\xff result")
	}).URL, "")
	sh.fails(9, "`sluice jobs wait job_", "enqueue", "t", "1", "--wait-limit", "10ms")
	c.Dispatcher()
	equal(t, sh.ok("enqueue", "t", "1", "--wait", "--timeout", "5s"), "\xff result")
	wantIn(t, sh.ok("enqueue", "t", "1", "--wait", "--json"), `"succeeded"`)
	sh.try("enqueue", "t", "--wait").want(t, 8, "the job is dead")
	sh.fails(8, "the job is dead: expired", "enqueue", "t", "--wait", "--expires-at", "2020-01-01T00:00:00Z")
	sh.fails(2, "--wait is for one job", "enqueue", "--wait", "--file", "jobs.jsonl")
	sh.fails(3, "there is no job", "jobs", "wait", "job_0")

	debounced := func() string {
		return strings.TrimSpace(sh.ok("enqueue", "t", "1", "--debounce-key", "k", "--delay", "1h", "--debounce-max", "2h", "--expires-in", "1m"))
	}
	first, second := debounced(), debounced()
	sh.fails(8, "replaced by "+second, "jobs", "wait", first)
	wantIn(t, sh.ok("jobs", "list"), "expired", "replaced by "+second)
	sh.fails(2, "give one of", "jobs", "reschedule", second)
	equal(t, sh.ok("jobs", "reschedule", second, "--run-at", "2031-01-31T09:00:00Z"), second+" is now scheduled for 2031-01-31T09:00:00Z.\n")
	sh.fails(3, "no attempt", "jobs", "response", second)
	sh.ok("jobs", "reschedule", second, "--delay", "0")
	equal(t, sh.ok("jobs", "wait", second), sh.ok("jobs", "response", second))
	wantIn(t, sh.ok("jobs", "show", second), "Rescheduled at", "became due at 2031", "debounce_key")
}

func TestAScriptFinishesAJobLater(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	r := sluicetest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	sh.ok("targets", "put", "t", "url="+r.URL, "finish_later=1h", "retry.max_backoff=1ms")
	c.Dispatcher()
	id := c.Enqueue(`{"target": "t"}`)
	sh.fails(3, "doesn't know this token", "jobs", "complete", id)
	as := func(attempt int) shell {
		worker := sh
		worker.token = r.Await(attempt)[attempt-1].Header.Get("Sluice-Attempt-Token")
		return worker
	}
	equal(t, as(1).ok("jobs", "extend", id), id+" is now running.\n")
	as(1).ok("jobs", "fail", id, "no luck")
	as(1).fails(3, "this attempt is over", "jobs", "complete", id)
	equal(t, as(2).reading("done").ok("jobs", "complete", id, "-"), id+" is now succeeded.\n")
	equal(t, sh.ok("jobs", "response", id), "done")
}
