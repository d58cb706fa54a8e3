package api_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/sluicetest"
)

// postWire sends a POST whose further headers and body are exactly rest.
func (c cluster) postWire(path, rest string, thenClose bool) sluicetest.Answer {
	c.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	if err != nil {
		c.t.Fatal(err)
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "POST "+path+" HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+sluicetest.AdminToken+"\r\n"+rest)
	if err == nil && thenClose {
		err = conn.(*net.TCPConn).CloseWrite()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return sluicetest.Answer{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

func (c cluster) postChunked(path, body string) sluicetest.Answer {
	c.t.Helper()
	return c.postWire(path, fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n1\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n", body[:1], len(body)-1, body[1:]), false)
}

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
	// Each of these reserves half of the memory for bodies, so none may keep it.
	for range 3 {
		equal(t, "status", c.postChunked("/v1/jobs", `{"target": "email"}`+full[1:70_000]).Status, 202)
	}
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
