package push

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

func TestRequestThatWasReadIsNotSentAgain(t *testing.T) {
	variants := map[string]func(*Request){
		"POST":              func(*Request) {},
		"GET":               func(r *Request) { r.Method, r.Body = http.MethodGet, nil },
		"GET with a body":   func(r *Request) { r.Method = http.MethodGet },
		"Idempotency-Key":   func(r *Request) { r.JobHeaders = map[string]string{"idempotency-key": "k"} },
		"X-Idempotency-Key": func(r *Request) { r.TargetHeaders = map[string]string{"X-Idempotency-Key": "k"} },
	}
	for name, vary := range variants {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
				s := serve(t, c, protocol, func(_ http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					if r.URL.Path == "/drop" {
						panic(http.ErrAbortHandler)
					}
				})
				wantResult(t, c.Do(t.Context(), post(s.URL)), 200, "")
				r := post(s.URL + "/drop")
				vary(r)
				res := c.Do(t.Context(), r)
				if protocol == "h2" {
					wantResult(t, res, 0, "INTERNAL_ERROR")
				} else {
					wantResult(t, res, 0, "the target closed the connection")
				}
				wantVerdict(t, res, Retry)
				wantCount(t, "requests", &s.requests, 2)
				wantCount(t, "connections", &s.conns, 1)
			})
		})
	}
}

func TestStaleConnectionIsReplacedWhenNothingWasWritten(t *testing.T) {
	c := newClient(t)
	s := serve(t, c, "http", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	wantResult(t, c.Do(t.Context(), post(s.URL)), 200, "")

	if err := c.pool.idle.Front().Value.(*conn).protocol.(*http1).socket.SetWriteDeadline(time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	res := c.Do(t.Context(), post(s.URL))
	wantResult(t, res, 200, "")
	if string(res.Response) != `{"n":1}` {
		t.Errorf("the target read %q", res.Response)
	}
	wantCount(t, "requests", &s.requests, 2)
	wantCount(t, "connections", &s.conns, 2)
}

// serveFrames starts an HTTP/2 server that calls answer for the nth request.
// It never answers a ping.
func serveFrames(t *testing.T, c *Client, answer func(f *http2.Framer, stream uint32, n int32) error) (string, *atomic.Int32) {
	config := serve(t, c, "h2", nil).TLS
	var requests atomic.Int32
	return "https://" + listen(t, func(plain net.Conn) {
		conn := tls.Server(plain, config)
		_, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
		f := http2.NewFramer(conn, conn)
		if err == nil {
			err = f.WriteSettings()
		}
		for err == nil {
			var frame http2.Frame
			frame, err = f.ReadFrame()
			if headers, ok := frame.(*http2.HeadersFrame); ok {
				err = answer(f, headers.StreamID, requests.Add(1))
			}
		}
	}), &requests
}

func writeOK(f *http2.Framer, stream uint32) error {
	const status200 = 0x88 // in HPACK's static table
	return f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
}

func TestHTTP2ResendsOnlyWhatTheTargetDisowns(t *testing.T) {
	tests := []struct {
		name     string
		fail     func(f *http2.Framer, stream uint32) error
		failures int32
		status   int
		reason   string
		requests int32
	}{
		{"refused stream", resetWith(http2.ErrCodeRefusedStream), 1, 200, "", 2},
		{"GOAWAY", goAway, 1, 200, "", 2},
		{"endless GOAWAY", goAway, 100, 0, "kept refusing", maxTries},
		{"protocol error", resetWith(http2.ErrCodeProtocol), 1, 0, "PROTOCOL_ERROR", 1},
	}
	for _, tt := range tests {
		for _, body := range []string{"", "body"} {
			t.Run(fmt.Sprintf("%s, %d bytes", tt.name, len(body)), func(t *testing.T) {
				c := newClient(t)
				url, requests := serveFrames(t, c, func(f *http2.Framer, stream uint32, n int32) error {
					if n <= tt.failures {
						return tt.fail(f, stream)
					}
					return writeOK(f, stream)
				})
				r := post(url)
				r.Body = []byte(body)
				res := c.Do(t.Context(), r)
				wantResult(t, res, tt.status, tt.reason)
				wantCount(t, "requests", requests, tt.requests)
				if res.Interrupted || res.TimedOut {
					t.Errorf("got %+v, want neither an interruption nor a timeout", res)
				}
			})
		}
	}
}

func resetWith(code http2.ErrCode) func(*http2.Framer, uint32) error {
	return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
}

func goAway(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }

func TestHTTP2PingFindsADeadConnection(t *testing.T) {
	c := newClient(t)
	config := c.pool.http2.HTTP2
	config.SendPingTimeout /= 100
	config.PingTimeout /= 100
	url, _ := serveFrames(t, c, func(*http2.Framer, uint32, int32) error { return nil })
	wantResult(t, c.Do(t.Context(), post(url)), 0, "connection lost")
}
