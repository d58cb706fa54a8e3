package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestTheJobsPages(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	r := sluicetest.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/old":
			http.Redirect(w, r, "/new", http.StatusMovedPermanently)
		case "/new":
			fmt.Fprint(w, strings.Repeat("long ", 2000))
		default:
			w.WriteHeader(http.StatusGone)
		}
	})
	c.Target("few", r.URL, "")
	c.Target("many", r.URL, "")
	c.Target("moved", r.URL+"/old", `"retry": {"max_attempts": 1}`)
	few := c.Enqueue(`{"target": "few", "key": "tenant-7", "idempotency_key": "order-1"}`)
	c.EnqueueMany(3, func(int) string { return `{"target": "many"}` })
	moved := c.Enqueue(`{"target": "moved"}`)
	c.Dispatcher()
	c.AwaitDrained()
	later := c.Enqueue(`{"target": "moved", "delay": "7d"}`)
	b := signedIn(t, c)
	lists := func(b *tab, ids ...string) {
		b.t.Helper()
		var want []string
		for _, id := range ids {
			want = append(want, c.Job(id).ShortID)
		}
		if got := b.text("#jobs td:first-child"); got != strings.Join(want, "\n") {
			b.t.Errorf("the list has %q, want %q: %s", got, want, b.text("main"))
		}
	}

	b.run("tabs and actions use the filter on the screen", func(_ *testing.T, b *tab) {
		b.open("/console/jobs?state=dead")
		b.fill("target", "few")
		b.press("Replay all that match…")
		b.shows("h1", "Replay 1 dead job?")
		b.press("Go back")
		b.holds("target", "few")
		b.fill("target", "moved")
		b.press("unfinished")
		lists(b, later)
		b.do(b.click("More filters"))
		b.tick("[name=state][value=dead]")
		b.fill("key", "")
		b.load(chromedp.KeyEvent(kb.Enter))
		lists(b, later, moved)
	})

	b.run("what a list prints can be typed back", func(_ *testing.T, b *tab) {
		b.open("/console/jobs?target=few")
		short, shown := b.text("#jobs td:first-child"), b.text("[data-label=Enqueued]")
		b.fill("id", " "+short)
		b.press("Open")
		b.shows("#details", few)

		day := c.Job(few).CreatedAt
		for _, filter := range [][2]string{
			{"since", shown}, {"since", day.Format(time.DateOnly)}, {"key", " tenant-7"}, {"idempotency_key", "order-1 "},
		} {
			b.open("/console/jobs?target=few&until=" + day.AddDate(0, 0, 1).Format(time.DateOnly))
			b.fill(filter[0], filter[1])
			b.press("Filter")
			lists(b, few)
		}
		b.fill("since", "yesterdy")
		b.fill("parent", "x")
		b.press("Filter")
		b.shows(beside("since"), "is not a time")
		b.shows(beside("parent"), "is not a job id")
	})

	b.run("a list says when a job finished, on a phone too", func(_ *testing.T, b *tab) {
		c.Execute("update sluice.finished set finished_at = '2030-01-31 08:15:00Z' where job_id = 1")
		b.do(chromedp.EmulateViewport(320, 700))
		defer b.do(chromedp.EmulateViewport(1360, 860))
		b.open("/console/jobs?state=dead&target=few")
		b.await(`[...document.querySelectorAll("td")]
			.some((e) => getComputedStyle(e, "::before").content === '"Finished"' && e.innerText === "2030-01-31 08:15:00 UTC")`)
	})

	b.run("a timeline tells all that happened", func(t *testing.T, b *tab) {
		tells := func(want string) {
			t.Helper()
			b.shows("h1", "succeeded")
			if b.text(".event strong") != strings.ReplaceAll(want, ", ", "\n") {
				t.Errorf("the timeline is %q, want %q", b.text(".event strong"), want)
			}
		}
		c.Call(http.StatusOK, http.MethodPatch, "/v1/targets/moved", fmt.Sprintf(`{"url": "%s/new"}`, r.URL))
		b.open("/console/jobs/" + moved)
		b.press("Retry")
		tells("Enqueued, Attempt 1, Given up on, Replayed by hand, Attempt 1, Succeeded")
		b.shows("#timeline", "To "+r.URL+"/old", "Location /new", "To "+r.URL+"/new", "It was cut")
		b.photograph("history")

		b.open("/console/jobs/" + later)
		b.shows("#details", "Not before")
		b.press("Cancel")
		b.press("Retry")
		tells("Enqueued, Canceled by hand, Replayed by hand, Attempt 1, Succeeded")
		b.lacks("#details", "Not before")
	})
}
