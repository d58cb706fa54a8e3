package push

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// deliver makes the attempt and returns what the target received.
func deliver(t *testing.T, c *Client, protocol string, r *Request) (*http.Request, []byte) {
	t.Helper()
	type delivery struct {
		req  *http.Request
		body []byte
	}
	received := make(chan delivery, 1)
	r.URL = serve(t, c, protocol, func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		received <- delivery{req, body}
	}).URL + r.URL
	if res := c.Do(t.Context(), r); res.Status != 200 || res.Error != "" || res.Response != nil || res.Duration <= 0 {
		t.Fatalf("got %+v, want an empty 200", res)
	}
	d := <-received
	return d.req, d.body
}

func TestBodyArrivesByteForByteAndSigned(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		for _, body := range []string{
			`{"b":1, "a":2,"a":3,"h":"<&>","id":3889108265204450031}`,
			"",
			strings.Repeat("\x00\xff\r\n", 1<<16),
		} {
			r := post("/hook")
			r.Body, r.Keys = []byte(body), [][]byte{[]byte("new key"), []byte("old key")}
			req, got := deliver(t, c, protocol, r)
			if !bytes.Equal(got, r.Body) {
				t.Errorf("body = %.60q, want %.60q", got, body)
			}
			if length := req.Header.Get("Content-Length"); length != strconv.Itoa(len(body)) || req.TransferEncoding != nil {
				t.Errorf("%d bytes came with length %q and encoding %q", len(body), length, req.TransferEncoding)
			}
			for key, valid := range map[string]bool{"new key": true, "old key": true, "other key": false} {
				hook, err := standardwebhooks.NewWebhookRaw([]byte(key))
				if err != nil {
					t.Fatal(err)
				}
				if err := hook.Verify(got, req.Header); (err == nil) != valid {
					t.Errorf("verifying with the %s: %v", key, err)
				}
			}
		}
	})
}

func TestHeaderPrecedence(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		r := post("/a%2Fb?x=1")
		r.Method, r.Attempt, r.ContentType, r.Trace.Parent = http.MethodPut, 2, "text/plain", "own"
		r.JobHeaders = map[string]string{"content-TYPE": "job", "x-both": "job", "x-job": "job", "WEBHOOK-ID": "job"}
		r.TargetHeaders = map[string]string{"X-BOTH": "target", "user-agent": "target", "sluice-attempt": "9"}
		req, _ := deliver(t, c, protocol, r)
		if req.Method != http.MethodPut || req.RequestURI != "/a%2Fb?x=1" {
			t.Errorf("got %s %s", req.Method, req.RequestURI)
		}
		for name, want := range map[string]string{
			"Content-Type": "job", "X-Job": "job", "X-Both": "target", "User-Agent": "target", "Traceparent": "own",
			"Webhook-Id": "job_1", "Sluice-Target": "email", "Sluice-Attempt": "2", "Sluice-Max-Attempts": "3",
		} {
			if got := req.Header[name]; !slices.Equal(got, []string{want}) {
				t.Errorf("%s = %q, want %q", name, got, want)
			}
		}
	})
}

func TestDefaultHeaders(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		req, _ := deliver(t, c, protocol, post("/"))
		if got := req.UserAgent(); got != "Sluice/test" {
			t.Errorf("User-Agent = %q", got)
		}
		for _, name := range []string{"Content-Type", "Traceparent", "Accept-Encoding"} {
			if got, ok := req.Header[name]; ok {
				t.Errorf("%s = %q, want none", name, got)
			}
		}
	})
}

func BenchmarkDo(b *testing.B) {
	c := newClient(b)
	r := post(serve(b, c, "http", status(200)).URL)
	r.Body = make([]byte, 512)
	ctx := b.Context()
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if res := c.Do(ctx, r); res.Status != 200 {
				b.Error(res.Error)
			}
		}
	})
}
