package dispatch_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// report is a callback's body.
type report struct {
	ID, Target, State string
	Attempts          int
	Status            *int
	Error             *string
	Response          []byte `json:"response_base64"`
	Truncated         bool   `json:"response_truncated"`
}

// calledBack adds the target "after", whose own defaults must never be used for a callback.
func calledBack(t *testing.T, c *sluicetest.Cluster) *sluicetest.Receiver {
	t.Helper()
	r := sluicetest.NewReceiver(t, nil)
	c.Target("after", r.URL, `"on_success": "after"`)
	return r
}

func reports(t *testing.T, r *sluicetest.Receiver) map[string]report {
	t.Helper()
	all := map[string]report{}
	for _, d := range r.Deliveries() {
		var one report
		check(t, json.Unmarshal([]byte(d.Body), &one))
		if _, twice := all[one.ID]; twice {
			t.Errorf("job %s was reported twice", one.ID)
		}
		all[one.ID] = one
	}
	return all
}

func TestACallbackCarriesTheOutcomeAndHasNoneOfItsOwn(t *testing.T) {
	c, _ := setup(t, "", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\x00\xff")) })
	after := calledBack(t, c)
	c.Dispatcher()
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	id := sluicetest.Decode[struct{ ID string }](t,
		c.Call(202, "POST", "/v1/jobs", `{"target": "t", "key": "tenant", "on_success": "After"}`, "Traceparent", trace)).ID

	d := after.Await(1)[0]
	want := `{"id":"` + id + `","target":"t","key":"tenant","idempotency_key":null,"state":"succeeded","attempts":1,"status":200,` +
		`"error":null,"response_base64":"b2sA/w==","response_truncated":false}`
	if d.Body != want || d.Header.Get("Content-Type") != "application/json" || d.Header.Get("Traceparent") != trace {
		t.Errorf("the callback is %s with %v, want %s", d.Body, d.Header, want)
	}
	if child := c.Await(d.ID, "succeeded"); *child.Parent != id || *child.Key != "tenant" || *c.Job(id).OnSuccess != "after" {
		t.Errorf("the callback's job is %+v", child)
	}
	if n := c.Count("select count(*) from sluice.jobs"); n != 2 {
		t.Errorf("there are %d jobs, want 2", n)
	}
	if n := c.Count("select count(*) from sluice.jobs j, sluice.finished f where j.parent is not null and j.xmin = f.xmin and f.job_id = 1"); n != 1 {
		t.Error("the callback was not made by the outcome's transaction")
	}
}

func TestAJobsOwnCallbackWinsOverItsTargetsAndEachIsForItsOwnEnd(t *testing.T) {
	c, _ := setup(t, "", func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(number(r.Header)) })
	byDefault, own := calledBack(t, c), sluicetest.NewReceiver(t, nil)
	c.Target("own", own.URL, "")
	c.Call(200, "PATCH", "/v1/targets/t", `{"on_success": "after", "on_dead": "after", "retry": {"max_attempts": 2, "max_backoff": "1ms"}}`)
	enqueue := func(code int, option string) (id string) {
		query := fmt.Sprintf(`select sluice.enqueue('t', headers => '{"N": "%d"}', %s => 'own')`, code, option)
		check(t, c.DB.QueryRow(t.Context(), query).Scan(&id))
		return id
	}
	ownSuccess, ownDeath := enqueue(200, "on_success"), enqueue(403, "on_dead")
	success, death := enqueue(200, "on_dead"), enqueue(403, "on_success")
	act(t, c, "cancel", enqueue(200, "on_dead"))
	c.Dispatcher()
	c.AwaitDrained()

	for r, ids := range map[*sluicetest.Receiver][2]string{own: {ownSuccess, ownDeath}, byDefault: {success, death}} {
		got := reports(t, r)
		if dead := got[ids[1]]; len(got) != 2 || got[ids[0]].State != "succeeded" || dead.State != "dead" || dead.Attempts != 2 || *dead.Status != 403 {
			t.Errorf("got the callbacks %+v for %v", got, ids)
		}
	}
}

func TestACallbackGetsUpTo512KiBOfTheResponse(t *testing.T) {
	const most = 512 << 10
	body := bytes.Repeat([]byte("0123456789\x00\xff"), 200_000)
	c, _ := setup(t, "", func(w http.ResponseWriter, r *http.Request) {
		size := number(r.Header)
		if r.Header.Get("Key") == "sized" {
			w.Header().Set("Content-Length", strconv.Itoa(size))
		}
		_, _ = w.Write(body[:size]) // The dispatcher stops reading a long one.
	})
	after := calledBack(t, c)
	c.Call(200, "PATCH", "/v1/targets/t", `{"on_success": "after"}`)
	sizes := map[string]int{}
	for _, size := range []int{0, 4096, 4097, 4096 + 32<<10, most, most + 1, len(body)} {
		for _, framing := range []string{"sized", "chunked"} {
			sizes[c.Enqueue(keyed(framing, size))] = size
		}
	}
	c.Dispatcher()
	c.AwaitDrained()
	got := reports(t, after)
	for id, size := range sizes {
		if r, ok := got[id]; !ok || !bytes.Equal(r.Response, body[:min(size, most)]) || r.Truncated != (size > most) {
			t.Errorf("of %d bytes the callback has %d, truncated %v", size, len(r.Response), r.Truncated)
		}
	}
	if n := c.Count("select max(octet_length(response)) from sluice.all_attempts"); n != 4096 {
		t.Errorf("an attempt keeps %d bytes", n)
	}
}

// longAnswers is enough of the longest to fill a target's memory for them.
const longAnswers = 66

var longAnswer = []byte(strings.Repeat("x", 512<<10))

const wholeCallbacks = "select count(*) from sluice.jobs where parent is not null and octet_length(body) > 699000"

func TestTheMemoryForLongResponsesComesBack(t *testing.T) {
	c, _ := setup(t, ordered+`, "timeout": "10s", "retry": {"max_backoff": "1ms"}`, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Sluice-Attempt") == "1" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write(longAnswer) // A failure shows in the callback.
	})
	calledBack(t, c)
	c.Call(200, "POST", "/v1/targets/after/pause", "")
	c.Call(200, "PATCH", "/v1/targets/t", `{"on_success": "after", "on_dead": "after"}`)
	c.EnqueueMany(longAnswers, func(i int) string { return keyed(strconv.Itoa(i%4), i) })
	c.Dispatcher()
	c.AwaitCount(longAnswers, wholeCallbacks)
}

func TestOneTargetsStalledResponsesDoNotCutAnothersShort(t *testing.T) {
	const stalls = 4*longAnswers + 10
	c, stalling := setup(t, fmt.Sprintf(`"concurrency": %d, "timeout": "1h"`, stalls), func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(longAnswer[:500<<10]) // The dispatcher may stop reading.
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	calledBack(t, c)
	c.Target("sound", sluicetest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(longAnswer) }).URL, `"on_success": "after"`)
	c.EnqueueMany(stalls, func(int) string { return `{"target": "t", "on_success": "after"}` })
	c.Dispatcher()
	stalling.AwaitOpen(stalls)
	for n := range 3 {
		c.Enqueue(`{"target": "sound"}`)
		c.AwaitCount(n+1, wholeCallbacks)
	}
}

func TestNoResponseGoesToTheNamesakeOfADeletedTarget(t *testing.T) {
	release := make(chan struct{})
	c, r := setup(t, "", sluicetest.Hold(release))
	c.Target("old", r.URL, "")
	calledBack(t, c)
	c.Target("caller", r.URL, `"on_success": "after"`)
	c.Dispatcher()
	c.Enqueue(`{"target": "t", "on_success": "after"}`)
	c.Enqueue(`{"target": "old"}`)
	c.Enqueue(`{"target": "caller"}`)
	r.AwaitOpen(3)
	c.Call(204, "DELETE", "/v1/targets/after?force=true", "")
	c.Call(204, "DELETE", "/v1/targets/old?force=true", "")
	namesake := calledBack(t, c)
	c.Target("old", r.URL, `"on_success": "after"`)
	close(release)
	c.AwaitDrained()
	if n := c.Count("select count(*) from sluice.finished where state = 'canceled' and target = 'after'"); n != 2 || len(namesake.Deliveries()) != 0 {
		t.Errorf("%d callbacks were canceled and %d delivered, want 2 and 0", n, len(namesake.Deliveries()))
	}
}
