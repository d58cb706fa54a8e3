package push

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

func TestResponseIsKeptRawUpToTheExcerpt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		s := serve(t, c, protocol, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.(http.Flusher).Flush()
			say(w, string(body))
		})
		bodies := []string{"", "a\x00b", "\xff\xfe", strings.Repeat("x", 4095) + "é", strings.Repeat("x", 500_000)}
		for _, body := range bodies {
			r := post(s.URL)
			r.Body = []byte(body)
			res := c.Do(t.Context(), r)
			wantResult(t, res, 200, "")
			if want := body[:min(len(body), 4096)]; string(res.Response) != want || body == "" && res.Response != nil {
				t.Errorf("response = %.20q of %d bytes, want %.20q of %d", res.Response, len(res.Response), want, len(want))
			}
		}
		wantCount(t, "requests", &s.requests, int32(len(bodies)))
	})
}

func TestGzipIsNotInflated(t *testing.T) {
	var packed bytes.Buffer
	zw := gzip.NewWriter(&packed)
	say(zw, "hello")
	zw.Close()
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		s := serve(t, c, protocol, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			say(w, packed.String())
		})
		if res := c.Do(t.Context(), post(s.URL)); !bytes.Equal(res.Response, packed.Bytes()) {
			t.Errorf("response = %q, want %q", res.Response, packed.Bytes())
		}
	})
}

func TestEndlessResponseSucceedsAtTheCap(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		var released atomic.Bool
		s := serve(t, c, protocol, func(w http.ResponseWriter, _ *http.Request) {
			for chunk := strings.Repeat("x", 32<<10); !released.Load(); {
				released.Store(!say(w, chunk))
			}
		})
		res := c.Do(t.Context(), post(s.URL))
		wantResult(t, res, 200, "")
		if len(res.Response) != 4096 {
			t.Errorf("kept %d bytes", len(res.Response))
		}
		eventually(t, "the target is let go", released.Load)
	})
}

func TestCutBodySucceeds(t *testing.T) {
	for _, framing := range []string{"Content-Length: 9\r\n\r\nabc", "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n"} {
		url := serveRaw(t, func(conn net.Conn) { say(conn, "HTTP/1.1 200 OK\r\n"+framing) })
		res := newClient(t).Do(t.Context(), post(url))
		wantResult(t, res, 200, "the response was cut short: the target closed the connection")
		wantVerdict(t, res, Succeeded)
		if string(res.Response) != "abc" {
			t.Errorf("response = %q", res.Response)
		}
	}
}

func TestLateBodySucceeds(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		s := serve(t, c, protocol, func(w http.ResponseWriter, r *http.Request) {
			say(w, "abc")
			w.(http.Flusher).Flush()
			hang(w, r)
		})
		res := timeOut(t, c, s.URL, "while reading the response")
		wantVerdict(t, res, Succeeded)
	})
}

func TestSilentTargetTimesOut(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		res := timeOut(t, c, serve(t, c, protocol, hang).URL, "while waiting for an answer")
		wantVerdict(t, res, Retry)
	})
}

// timeOut returns the result of an attempt that timed out at the given stage.
// It allows more time if a busy machine did not get that far.
func timeOut(t *testing.T, c *Client, url, stage string) Result {
	t.Helper()
	r := post(url)
	for r.Timeout = brief; r.Timeout < patience; r.Timeout *= 4 {
		res := c.Do(t.Context(), r)
		if !res.TimedOut || res.Interrupted {
			t.Fatalf("got %+v, want a timeout", res)
		}
		if res.Error == "timed out after "+r.Timeout.String()+" "+stage {
			return res
		}
	}
	t.Fatalf("no attempt timed out %s", stage)
	return Result{}
}

func TestCancelBeforeTheStatusInterrupts(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s := serve(t, c, protocol, func(w http.ResponseWriter, r *http.Request) {
			cancel()
			hang(w, r)
		})
		res := c.Do(ctx, post(s.URL))
		wantResult(t, res, 0, "interrupted while waiting for an answer")
		wantVerdict(t, res, Interrupted)
	})
}

func TestCallersDeadlineIsNoTimeout(t *testing.T) {
	c := newClient(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if res := c.Do(ctx, post(serve(t, c, "http", hang).URL)); !res.Interrupted || res.TimedOut {
		t.Errorf("got %+v, want an interruption", res)
	}
}

func TestCancelAfterTheStatusKeepsIt(t *testing.T) {
	c := newClient(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c.retrying.ResponseLogHook = func(retryablehttp.Logger, *http.Response) { cancel() }
	url := serveRaw(t, func(conn net.Conn) {
		say(conn, "HTTP/1.1 500 Oops\r\nContent-Length: 9\r\n\r\n")
		awaitClose(conn)
	})
	res := c.Do(ctx, post(url))
	wantResult(t, res, 500, "interrupted while reading the response")
	wantVerdict(t, res, Retry)
}

func TestRedirectIsAFailedAttempt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		for _, code := range []int{301, 302, 303, 307, 308} {
			for _, location := range []string{"/page", "http://[bad/%zz", ""} {
				s := serve(t, c, protocol, func(w http.ResponseWriter, r *http.Request) {
					if location != "" {
						w.Header().Set("Location", location)
					}
					if r.URL.Path != "/page" {
						w.WriteHeader(code)
					}
				})
				res := c.Do(t.Context(), post(s.URL))
				wantResult(t, res, code, "")
				if res.Location != location || res.URL != s.URL {
					t.Errorf("went to %q and got the location %q, want %q", res.URL, res.Location, location)
				}
				wantVerdict(t, res, Retry)
				wantCount(t, "requests", &s.requests, 1)
			}
		}
	})
}

func TestHugeHeadersAreNotRead(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		s := serve(t, c, protocol, func(w http.ResponseWriter, _ *http.Request) {
			for range 100 {
				w.Header().Add("X-Big", strings.Repeat("x", 1000))
			}
		})
		// HTTP/2 decodes the status only along with the rest.
		wantResult(t, c.Do(t.Context(), post(s.URL)), map[string]int{"http": 200, "https": 200, "h2": 0}[protocol], "header")
	})
}

func TestSwitchingProtocolsEndsTheAttempt(t *testing.T) {
	var closed atomic.Bool
	url := serveRaw(t, func(conn net.Conn) {
		say(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		awaitClose(conn)
		closed.Store(true)
	})
	res := newClient(t).Do(t.Context(), post(url))
	wantResult(t, res, 101, "")
	wantVerdict(t, res, Retry)
	eventually(t, "the connection closes", closed.Load)
}

func TestEndlessInformationalAnswersEnd(t *testing.T) {
	t.Parallel()
	informing := func(pause time.Duration) string {
		return serveRaw(t, func(conn net.Conn) {
			for say(conn, "HTTP/1.1 102 Processing\r\n\r\n") {
				time.Sleep(pause)
			}
		})
	}
	c := newClient(t)
	wantResult(t, c.Do(t.Context(), post(informing(0))), 0, "headers exceeded")
	timeOut(t, c, informing(20*time.Millisecond), "while waiting for an answer")
}

func TestAResponseIsKeptAsFarAsThereIsRoom(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		s := serve(t, c, protocol, func(w http.ResponseWriter, _ *http.Request) { say(w, strings.Repeat("x", 200_000)) })
		r, lent := post(s.URL), 0
		r.Most = 512 << 10
		r.Room = func(_ context.Context, _, n, _ int) error {
			if lent+n > 100_000 {
				return io.ErrShortBuffer
			}
			lent += n
			return nil
		}
		res := c.Do(t.Context(), r)
		wantResult(t, res, 200, "")
		if lent == 0 || len(res.Response) != Excerpt+lent || !res.Truncated {
			t.Errorf("with %d bytes lent it kept %d, truncated %v", lent, len(res.Response), res.Truncated)
		}
	})
}
