package console_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/pgtest"
	"github.com/sluice/sluice/internal/sluicetest"
)

func (v *visitor) kill(n int, spec string) {
	v.t.Helper()
	v.EnqueueMany(n, func(int) string { return spec })
	v.Execute("select sluice.end_jobs(array(select job_id from sluice.queue), 'dead')")
}

func TestAReplayTakesTheJobsThatWereConfirmedAndNoOthers(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.Target("t", hook, "")
	v.Target("other", hook, "")
	v.kill(3, `{"target": "t", "key": " a&b "}`)
	v.kill(1, `{"target": "t", "key": "a&b"}`)
	v.kill(1, `{"target": "other", "key": " a&b "}`)
	search := fieldsOf(v.get(http.StatusOK, "/console/jobs?state=dead&target=t&key=+a%26b+&since=1h"))
	says(t, v.post(http.StatusUnprocessableEntity, "/console/replay", search...), "has not been confirmed")

	confirmation := v.post(http.StatusOK, "/console/replay/confirm", search...)
	says(t, confirmation, "Replay 3 dead jobs?")
	if n := v.Count("select count(*) from sluice.queue"); n != 0 {
		t.Fatalf("counting replayed %d jobs", n)
	}
	v.kill(1, `{"target": "t", "key": " a&b "}`)
	answer := v.post(http.StatusSeeOther, "/console/replay", fieldsOf(confirmation)...)
	says(t, v.get(http.StatusOK, answer.Header.Get("Location")), "Replayed 3 jobs.")
	if n := v.Count("select coalesce(sum(job_id), 0) from sluice.queue"); n != 1+2+3 {
		t.Errorf("the ids of the replayed jobs add up to %d", n)
	}
}

// lock keeps everything from a table until the function that it returns is called.
func (v *visitor) lock(table string) (unlock func()) {
	v.t.Helper()
	tx, err := v.DB.Begin(v.t.Context())
	if err != nil {
		v.t.Fatal(err)
	}
	unlock = func() { _ = tx.Rollback(v.t.Context()) } // It may have ended already.
	v.t.Cleanup(unlock)
	if _, err := tx.Exec(v.t.Context(), "lock table sluice."+table); err != nil {
		v.t.Fatal(err)
	}
	return unlock
}

func TestOneReplayIsCountedAtATime(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.Target("t", hook, "")
	v.kill(2, `{"target": "t"}`)
	unlock := v.lock("finished")
	var counts sync.WaitGroup
	var refused atomic.Bool
	// One that has its turn waits for the lock, and may give up before the other asks.
	for range 2 {
		counts.Go(func() {
			for !refused.Load() && t.Context().Err() == nil {
				answer, err := v.Try(http.MethodPost, "/console/replay/confirm", "form_token="+url.QueryEscape(v.token), v.headers()...)
				if err == nil && answer.Status == http.StatusServiceUnavailable && strings.Contains(answer.Body, "another replay is being counted") {
					refused.Store(true)
				}
			}
		})
	}
	t.Cleanup(counts.Wait)
	pgtest.Eventually(t, "a second count to be refused", refused.Load)
	unlock()
	counts.Wait()
	says(t, v.post(http.StatusOK, "/console/replay/confirm"), "Replay 2 dead jobs?")
}

func TestATargetIsShownWhenItsJobsCantBeRead(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.Target("t", hook, "")
	id := v.Enqueue(`{"target": "t"}`)
	unlock := v.lock("attempts")
	says(t, v.get(http.StatusOK, "/console/targets/t"), hook, "the database did not answer in time")
	unlock()
	pgtest.Eventually(t, "the job to be listed", func() bool { return strings.Contains(v.get(http.StatusOK, "/console/targets/t").Body, id) })
}

func TestTheListGoesOnByPagesAndExplainsABadFilter(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.Target("t", hook, "")
	v.kill(1, `{"target": "t"}`)
	v.kill(52, `{"target": "t", "key": "k"}`)
	rows := func(page sluicetest.Answer) int { return strings.Count(page.Body, `href="/console/jobs/job_`) }
	first := v.get(http.StatusOK, "/console/jobs?key=k&target=&since=")
	second := v.get(http.StatusOK, html.UnescapeString(regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(first.Body)[1]))
	if rows(first) != 50 || rows(second) != 2 || strings.Contains(second.Body, `rel="next"`) {
		t.Errorf("got pages of %d and %d", rows(first), rows(second))
	}
	for query, want := range map[string]string{
		"since=2026": "since: ", "state=gone": `state: "gone" is not one of`, "key=%00": "key: ", "cursor=x": "cursor: ",
		"state=ready&finished_since=1h": "no ready job has finished",
	} {
		says(t, v.get(http.StatusUnprocessableEntity, "/console/jobs?"+query), want)
	}
	says(t, v.get(http.StatusNotFound, "/console/jobs/job_0"), "there is no job")
}

func TestAJobShowsItsLastAttempts(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.Target("t", hook, "")
	id := v.Enqueue(`{"target": "t"}`)
	v.Execute(`insert into sluice.attempts select 1, now() + n * interval '1 s', 1500, n, 500, false, null, '\xff00' from generate_series(1, 60) n`)
	page := v.get(http.StatusOK, "/console/jobs/"+id)
	if says(t, page, "The API has the earlier attempts Enqueued", "Attempt 11 500 in 1ms", "Attempt 60", "ff 00"); strings.Contains(textOf(page), "Attempt 10 ") {
		t.Error("it shows more than 50")
	}
}
