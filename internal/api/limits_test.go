package api_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func wantProblem(t *testing.T, answer sluicetest.Answer, status int, detail string) {
	t.Helper()
	if !isProblem(t, answer, status, detail) {
		t.Errorf("got %d %.500s, want %d %s", answer.Status, answer.Body, status, detail)
	}
}

func TestBatchHoldsTenThousandJobs(t *testing.T) {
	t.Parallel()
	c := start(t)
	jobs := copies(10_001, `{"target":"email"}`)
	c.refuses(413, "the request has more than 10000 jobs; split it", post, "/v1/jobs", strings.Join(jobs, "\n"))
	equal(t, "receipts", len(receipts(t, c.Call(202, post, "/v1/jobs", array(jobs[1:]...)))), 10_000)
	equal(t, "queued", c.Count("select count(*) from sluice.queue"), 10_000)
}

func TestRequestHolds32MiB(t *testing.T) {
	t.Parallel()
	c := start(t)
	const detail = "the request body is over the limit of 32 MiB; split it"
	// Such a request is read to its end before the first byte is refused, which spares the parser 32 MiB.
	full := "\x00" + strings.Repeat(" ", 32<<20-1)
	c.refuses(400, "invalid JSON at line 1, column 1", post, "/v1/jobs", full)
	wantProblem(t, c.postChunked("/v1/jobs", full+" "), 413, detail)
	wantProblem(t, c.postWire("/v1/jobs", fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", len(full)+1), false), 413, detail)
	equal(t, "status", c.postChunked("/v1/jobs", `{"target": "email"}`+full[1:70_000]).Status, 202)
}

func TestNestingIsLimited(t *testing.T) {
	t.Parallel()
	c := start(t)
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	body, _ := c.body(c.Enqueue(email(`"body": ` + nested(9_999))))
	equal(t, "a deep body", body, nested(9_999))
	const cause = ": arrays and objects are nested more than 10000 deep"
	c.refuses(400, "invalid JSON at line 1, column 10028"+cause, post, "/v1/jobs", email(`"body": `+nested(10_000)))
	c.refuses(400, "invalid JSON at line 1, column 10001"+cause, post, "/v1/jobs", strings.Repeat("[", 1<<20))
	c.refuses(400, "invalid JSON at line 1, column 50001"+cause, patch, "/v1/targets/email", strings.Repeat(`{"a":`, 12_000))
}

func TestOurObjectsHoldAThousandMembers(t *testing.T) {
	t.Parallel()
	c := start(t)
	wide := `{` + strings.Repeat(`"a":"",`, 1000) + `"a":""}`
	c.refuses(422, "an object has more than 1000 members", post, "/v1/jobs", wide)
	c.refuses(422, "headers: an object has more than 1000 members", post, "/v1/jobs", email(`"headers": `+wide))
	c.Enqueue(email(`"body": ` + wide))
}

func TestRequestHeadersAreLimited(t *testing.T) {
	t.Parallel()
	equal(t, "status", start(t).begin("/v1/jobs", "X-Long: "+strings.Repeat("x", 70<<10)+"\r\n\r\n").answer().Status, 431)
}

func TestBodyMayBeAsLargeAsTheSetting(t *testing.T) {
	t.Parallel()
	for setting, limit := range map[string]int{"100": 100, "64KiB": 64 << 10, "": 1 << 20} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			c := start(t, "SLUICE_MAX_BODY="+setting)
			full := strings.Repeat("1", limit)
			for field, encode := range map[string]func(string) string{
				"body":        func(s string) string { return s },
				"body_text":   func(s string) string { return `"` + s + `"` },
				"body_base64": func(s string) string { return `"` + base64.StdEncoding.EncodeToString([]byte(s)) + `"` },
			} {
				equal(t, field, c.Job(c.Enqueue(email(`"`+field+`": `+encode(full)))).BodySize, limit)
				c.refuses(413, fmt.Sprintf("job 1: %s: is %d bytes, over the limit of %d (SLUICE_MAX_BODY)", field, limit+1, limit),
					post, "/v1/jobs", array(email(`"`+field+`": `+encode(full+"1"))))
			}

			detail := fmt.Sprintf("the request body is over the limit of %d bytes (SLUICE_MAX_BODY)", limit)
			equal(t, "raw", c.Job(c.receipt(rawRoute, full).ID).BodySize, limit)
			wantProblem(t, c.postWire(rawRoute, fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", limit+1), false), 413, detail)
			chunked := sluicetest.Decode[struct{ ID string }](t, c.postChunked(rawRoute, full))
			equal(t, "chunked", c.Job(chunked.ID).BodySize, limit)
			wantProblem(t, c.postChunked(rawRoute, full+"1"), 413, detail)
		})
	}
}

func TestBodyThatBreaksOffStoresNothing(t *testing.T) {
	t.Parallel()
	c := start(t)
	const line = `{"target": "email"}` + "\n"
	for _, path := range []string{"/v1/jobs", rawRoute} {
		for _, framing := range []string{"Content-Length: 40\r\n\r\n" + line, "Transfer-Encoding: chunked\r\n\r\n14\r\n" + line + "\r\n"} {
			wantProblem(t, c.postWire(path, framing, true), 400, "the request body broke off; nothing was stored")
		}
	}
	equal(t, "jobs", c.Count(countJobs), 0)
}
