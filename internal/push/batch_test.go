package push

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/tracing"
)

func TestAnElementEmbedsJSONByteForByteAndEncodesTheRest(t *testing.T) {
	const odd = "{\"b\":1, \"a\":2,\n\"a\":\"<&>\\u00e9\",\"id\":3889108265204450031} "
	for _, tc := range []struct{ contentType, body, want string }{
		{"application/json", odd, `,"body":` + odd},
		{"application/json", `"cut \ud83d"`, `,"body":"cut \ud83d"`},
		{"application/json", "null", `,"body":null`},
		{"Application/JSON; charset=utf-8", "1", `,"body":1,"content_type":"Application/JSON; charset=utf-8"`},
		{"application/cloudevents+json", "[]", `,"body":[],"content_type":"application/cloudevents+json"`},
		{"application/json", `1},{"id":2`, `,"body_base64":"MX0seyJpZCI6Mg==","content_type":"application/json"`},
		{"application/json", "\"\xff\"", `,"body_base64":"Iv8i","content_type":"application/json"`},
		{"application/json", "", `,"content_type":"application/json"`},
		{"text/plain", "1", `,"body_base64":"MQ==","content_type":"text/plain"`},
		{"", "\x00\xff", `,"body_base64":"AP8="`},
		{"", "", ""},
	} {
		got := Element{ID: "job_1", Attempt: 2, ContentType: tc.contentType, Body: []byte(tc.body)}.JSON()
		if want := `{"id":"job_1","attempt":2` + tc.want + "}"; string(got) != want || !json.Valid(got) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	got := Element{ID: "job_1", Attempt: 1, Key: "a\"\n", Trace: tracing.Headers{Parent: "00-1"}}.JSON()
	if want := `{"id":"job_1","attempt":1,"key":"a\"\n","traceparent":"00-1"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func batchOf(url string, ids ...string) *Request {
	var elements [][]byte
	for _, id := range ids {
		elements = append(elements, Element{ID: id, Attempt: 1}.JSON())
	}
	r := post(url)
	r.SetBatch(ids, elements)
	return r
}

func TestABatchIsAnArrayWithItsSizeAndNoAttempt(t *testing.T) {
	c := newClient(t)
	s := serve(t, c, "http", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short one fails the test.
		h := r.Header
		if string(body) != `[{"id":"b","attempt":1},{"id":"a","attempt":1}]` || h.Get("Content-Type") != "application/json" ||
			h.Get("Sluice-Batch-Size") != "2" || h.Get("Sluice-Attempt")+h.Get("Sluice-Max-Attempts") != "" {
			t.Errorf("got %s with %v", body, h)
		}
	})
	r := batchOf(s.URL, "b", "a")
	r.TargetHeaders = map[string]string{"Sluice-Batch-Size": "7"}
	wantVerdict(t, c.Do(t.Context(), r), Succeeded)
}

func TestTheSameJobsGetTheSameWebhookIDInAnyOrder(t *testing.T) {
	id := func(ids ...string) string { return batchOf("", ids...).JobID }
	if first := id("a", "b"); first != id("b", "a") || first == id("a") || first == id("a", "c") || !strings.HasPrefix(first, "batch_") {
		t.Errorf("got %s, %s, %s and %s", first, id("b", "a"), id("a"), id("a", "c"))
	}
}

func TestWhatAnAnswerSaysOfABatch(t *testing.T) {
	c := newClient(t)
	for _, tc := range []struct{ answer, failed, fault string }{
		{answer: ""},
		{answer: "OK"},
		{answer: "no job failed"},
		{answer: `{"ok": true}`},
		{answer: `{"failed": []}`},
		{answer: `{"failed": null}`},
		{answer: `{"failed": 0}`},
		{answer: strings.Repeat("x", 100<<10)},
		{answer: `{"failed": ["b"]}`, failed: "b"},
		{answer: "\ufeff\n" + `{"Failed": ["c", "a", "a"], "took": 3}`, failed: "ac"},
		{answer: `{"log": "` + strings.Repeat("x", 2*Excerpt) + `", "failed": ["a"]}`, failed: "a"},
		{answer: `{"failed": ["a", "stranger"]}`, fault: "no job of this batch"},
		{answer: `{"failed": 2}`, fault: "not a list of job ids"},
		{answer: `{"failed": "a"}`, fault: "not a list of job ids"},
		{answer: `{"failed": [{"id": "a"}]}`, fault: "not a list of job ids"},
		{answer: `{"failed": ["a"`, fault: "not a JSON object"},
		{answer: `{'failed': ['a']}`, fault: "not a JSON object"},
		{answer: `Warning: x` + "\n" + `{"failed": ["a"]}`, fault: "not a JSON object"},
		{answer: `Warning: x` + "\n" + `{"failed" : ["a"]}`, fault: "not a JSON object"},
		{answer: `"{\"failed\": [\"a\"]}"`, fault: "not a JSON object"},
		{answer: `{"log": "` + strings.Repeat("x", 100<<10) + `"}`, fault: "longer than"},
	} {
		s := serve(t, c, "http", func(w http.ResponseWriter, _ *http.Request) { say(w, tc.answer) })
		res := c.Do(t.Context(), batchOf(s.URL, "a", "b", "c"))
		maps.DeleteFunc(res.Failed, func(_ string, failed bool) bool { return !failed })
		failed := strings.Join(slices.Sorted(maps.Keys(res.Failed)), "")
		if wantResult(t, res, 200, tc.fault); failed != tc.failed || res.Rejected != (tc.fault != "") {
			t.Errorf("%.50q: %q failed, and rejected is %v", tc.answer, failed, res.Rejected)
		}
		if kept := tc.answer[:min(len(tc.answer), batchExcerpt)]; string(res.Response) != kept || res.Truncated != (kept != tc.answer) {
			t.Errorf("%.50q: %d bytes were kept, and truncated is %v", tc.answer, len(res.Response), res.Truncated)
		}
	}
}

func TestABatchWhoseAnswerCannotBeReadIsNotDone(t *testing.T) {
	for fault, answer := range map[string]string{
		"cut short":  "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{",
		"compressed": "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nContent-Encoding: gzip\r\n\r\nxyz",
	} {
		res := newClient(t).Do(t.Context(), batchOf(serveRaw(t, func(conn net.Conn) { say(conn, answer) }), "a", "b"))
		wantResult(t, res, 200, fault)
		wantVerdict(t, res, Retry)
	}
}

func TestAShutdownBeforeTheEndOfABatchsAnswerUsesNoAttempt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	url := serveRaw(t, func(conn net.Conn) {
		say(conn, "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{")
		cancel()
		awaitClose(conn)
	})
	wantVerdict(t, newClient(t).Do(ctx, batchOf(url, "a", "b")), Interrupted)
}

func TestOnlyA2xxNamesFailedJobs(t *testing.T) {
	c := newClient(t)
	s := serve(t, c, "http", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		say(w, `{"failed": ["a"]}`)
	})
	if res := c.Do(t.Context(), batchOf(s.URL, "a", "b")); res.Status != 400 || res.Failed != nil {
		t.Errorf("got %+v", res)
	}
}
