package cli_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestWhatFailedIsSentAgainInOneCommand(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	var mended atomic.Bool
	receiver := sluicetest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			http.Error(w, "out of\norder", http.StatusGone)
		}
	})
	c.Target("hook", receiver.URL, "")
	c.Target("other", receiver.URL, "")
	old, recent, other := c.Enqueue(`{"target": "hook"}`), c.Enqueue(`{"target": "hook", "key": "a&b"}`), c.Enqueue(`{"target": "other"}`)
	c.Dispatcher()
	c.AwaitDrained()
	c.Execute("update sluice.finished set finished_at = finished_at - interval '3 hours' where job_id = (select min(id) from sluice.jobs)")
	mended.Store(true)

	picked := []string{"--state", "dead", "--target", "hook", "--finished-since", "2h"}
	table := sh.ok(append([]string{"jobs", "list"}, picked...)...)
	wantIn(t, table, "ID TARGET STATE CREATED FINISHED KEY LAST ATTEMPT\n"+recent+" hook dead 20", " a&b #1 HTTP 410")
	equal(t, strings.Count(table, "\n"), 2)
	wantIn(t, sh.ok("jobs", "show", recent), "state dead\n", "\nAttempt 1 at 20", "\n  Sent to "+receiver.URL, "\n  | out of\n  | order\n")

	retry := append([]string{"jobs", "retry"}, picked...)
	equal(t, sh.ok(append(retry, "--dry-run")...), "Would retry 1 job.\n")
	equal(t, c.Job(recent).State, "dead")
	equal(t, sh.ok(retry...), "Retried 1 job.\n")
	shown := sh.ok("jobs", "show", c.Await(recent, "succeeded").ShortID)
	if !regexp.MustCompile(`(?s)HTTP 410.*\nReplayed at 20\S+; it was dead since 20.*HTTP 200`).MatchString(shown) {
		t.Errorf("the replay is not between the attempts:\n%s", shown)
	}
	equal(t, c.Job(old).State+" "+c.Job(other).State, "dead dead")

	sh.try("jobs", "retry", "--state", "dead", "--target", "hoko").want(t, 0, `there is no target "hoko"`)
	sh.ok("targets", "delete", "other")
	partly := sh.try("jobs", "retry", "--state", "dead", "--json")
	partly.want(t, cli.Partial, "could not retry 1 job that matched")
	equal(t, partly.out, `{"count":1,"skipped":1}`+"\n")
	sh.fails(cli.Refused, "could not retry 1 job that matched", "jobs", "retry", "--state", "dead")
}

func TestListFiltersAndPages(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	ids := c.EnqueueMany(501, func(int) string { return `{"target": "email"}` })
	child := c.Enqueue(fmt.Sprintf(`{"target": "email", "key": "a+b &c", "idempotency_key": "i", "delay": "1h", "parent": %q}`, ids[0]))
	listed := func(flags ...string) (ids []string) {
		for line := range strings.Lines(sh.ok(append([]string{"--json", "jobs", "list"}, flags...)...)) {
			ids = append(ids, sluicetest.Decode[struct{ ID string }](t, sluicetest.Answer{Body: line}).ID)
		}
		slices.Reverse(ids)
		return ids
	}
	equal(t, strings.Join(listed("--all"), " "), strings.Join(append(ids, child), " "))
	equal(t, len(listed("--limit", "501")), 501)
	equal(t, strings.Join(listed("--key", "a+b &c"), " "), child)
	equal(t, strings.Join(listed("--parent", ids[0], "--since", "1h", "--until", "2099-01-01 00:00:00+02"), " "), child)
	equal(t, strings.Join(listed("--idempotency-key", "i", "--state", "unfinished"), " "), child)
	equal(t, strings.Join(listed("--state", "dead,Scheduled"), " "), child)
	equal(t, sh.ok("jobs", "cancel", "--state", "unfinished", "--dry-run"), "Would cancel 502 jobs.\n")
	equal(t, len(listed("--until", "1h"))+len(listed("--since", "2099-01-01T00:00:00Z")), 0)
	sh.fails(cli.Usage, "it is less than 1", "jobs", "list", "--limit", "0")
	sh.fails(cli.Usage, "not both", "jobs", "list", "--limit", "1", "--all")
	sh.try("jobs", "list").want(t, 0, "Stopped at 50; there may be more.")
	equal(t, sh.try("jobs", "list", "--state", "dead"), result{0, "", "No jobs found.\n"})
}

func TestListGoesOnPastAnEmptyPage(t *testing.T) {
	t.Parallel()
	sh := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"":    `{"items": [], "next": "a+b"}`,
			"a+b": `{"items": [{"id": "one"}], "next": "c"}`,
			"c":   `{"items": [{"id": "two"}], "next": null}`,
		}[r.URL.Query().Get("cursor")])
	})
	equal(t, sh.ok("jobs", "list", "--json"), "{\"id\": \"one\"}\n{\"id\": \"two\"}\n")
}

func TestCancelAndRetryByID(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	ids := c.EnqueueMany(3, func(int) string { return `{"target": "email", "delay": "1h"}` })
	equal(t, sh.ok("jobs", "cancel", ids[0]), ids[0]+" is now canceled.\n")
	sh.fails(cli.Refused, "canceled", "jobs", "cancel", ids[0])
	sh.fails(cli.Refused, "could not cancel 2 of 2 jobs", "jobs", "cancel", ids[0], "../cancel?")
	sh.try("jobs", "cancel", ids[0], ids[1]).want(t, cli.Partial, ids[0]+": ", "could not cancel 1 of 2 jobs")
	equal(t, c.Job(ids[1]).State, "canceled")
	wantIn(t, sh.ok("jobs", "retry", ids[0], "--json"), `"state":"ready"`)
	equal(t, sh.ok("jobs", "cancel", "--state", "scheduled"), "Canceled 1 job.\n")

	lossy := through(t, c, func(*http.Request) bool { return false })
	lossy.fails(cli.Partial, "did not try the 1 after this one", "jobs", "retry", ids[1], ids[2])
	equal(t, c.Job(ids[2]).State, "canceled")
	lossy.fails(cli.Partial, "--dry-run counts those that match now", "jobs", "cancel", "--state", "ready")
	lossy.fails(cli.Unreachable, "no answer from", "jobs", "cancel", "--state", "ready", "--dry-run")

	receiver := sluicetest.NewReceiver(t, sluicetest.Hold(nil))
	c.Target("slow", receiver.URL, "")
	running := c.Enqueue(`{"target": "slow"}`)
	c.Dispatcher()
	receiver.AwaitOpen(1)
	equal(t, sh.ok("jobs", "cancel", running), running+" is running; no attempt will follow this one.\n")
}

func TestUnclearChoiceOfJobsSendsNothing(t *testing.T) {
	t.Parallel()
	sh := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	for want, flags := range map[string][]string{
		"filters that include --state": {"--target", "email"},
		"can't be given with ids":      {"job_1", "--state", "dead"},
		"--dry-run can't be given":     {"job_1", "--dry-run"},
		"it is empty":                  {"--state", "ready", "--target", ""},
		"argument 1 is empty":          {""},
		"is given twice":               {"--state", "ready", "--state", "scheduled"},
		"not one of scheduled, ready":  {"--state", "failed"},
		"how long ago":                 {"--state", "ready", "--since", "1767225600"},
		`"-2h" is not a time`:          {"--state", "ready", "--since", "-2h"},
		"ambiguous without an offset":  {"--state", "ready", "--until", "2030-01-31 09:00:00"},
	} {
		sh.fails(cli.Usage, want, append([]string{"jobs", "cancel"}, flags...)...)
	}
}
