package push

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// closedPort returns a loopback address on which a server has just stopped.
func closedPort() string {
	s := httptest.NewServer(nil)
	s.Close()
	return s.Listener.Addr().String()
}

func TestClosedPortIsRetriedBrieflyThenReported(t *testing.T) {
	c, address := newClient(t), closedPort()
	dials := countDials(c, nil)
	res := c.Do(t.Context(), post("http://"+address))
	wantResult(t, res, 0, "could not connect to "+address+": connection refused")
	wantVerdict(t, res, Retry)
	wantCount(t, "dials", dials, 1+quickRetries)
}

func TestPortThatOpensIsReachedInTheSameAttempt(t *testing.T) {
	c, address := newClient(t), closedPort()
	s := httptest.NewUnstartedServer(status(200))
	defer s.Close()
	s.Listener.Close()
	dials := countDials(c, func(n int32) {
		if n != 2 {
			return
		}
		l, err := net.Listen("tcp", address)
		if err != nil {
			t.Error(err)
			return
		}
		s.Listener = l
		s.Start()
	})
	wantResult(t, c.Do(t.Context(), post("http://"+address)), 200, "")
	wantCount(t, "dials", dials, 2)
}

func TestUnknownNameIsReportedWithoutAQuickRetry(t *testing.T) {
	c := newClient(t)
	var tries atomic.Int32
	c.retrying.RequestLogHook = func(retryablehttp.Logger, *http.Request, int) { tries.Add(1) }
	res := c.Do(t.Context(), post("http://missing.test/hook"))
	wantResult(t, res, 0, "the name missing.test does not resolve")
	wantVerdict(t, res, Retry)
	wantCount(t, "tries", &tries, 1)
}

func TestResetIsReportedWithoutAQuickRetry(t *testing.T) {
	var requests atomic.Int32
	url := serveRaw(t, func(conn net.Conn) {
		requests.Add(1)
		_ = conn.(*net.TCPConn).SetLinger(0)
	})
	res := newClient(t).Do(t.Context(), post(url))
	wantResult(t, res, 0, "the target reset the connection")
	wantVerdict(t, res, Retry)
	wantCount(t, "requests", &requests, 1)
}

func TestStalledHandshakeEndsWithItsAttempt(t *testing.T) {
	t.Parallel()
	var closed atomic.Bool
	address := listen(t, func(conn net.Conn) {
		// Giving up before connectTimeout does leaves only the attempt to end the handshake.
		_ = conn.SetDeadline(time.Now().Add(connectTimeout / 2))
		_, err := io.Copy(io.Discard, conn)
		closed.Store(err == nil)
	})
	timeOut(t, newClient(t), "https://"+address, "while connecting")
	eventually(t, "the client hangs up", closed.Load)
}

func TestTLSFailuresAreExplained(t *testing.T) {
	c := newClient(t)
	secure, plain := serve(t, c, "https", status(200)), serve(t, c, "http", status(200))
	wantResult(t, newClient(t).Do(t.Context(), post(secure.URL)), 0, "the TLS handshake failed: certificate signed by unknown authority")
	wantResult(t, c.Do(t.Context(), post(byName(secure.URL))), 0, "not receiver.test")
	wantResult(t, c.Do(t.Context(), post(strings.Replace(plain.URL, "http", "https", 1))), 0, "doesn't speak TLS")
	wantCount(t, "requests", &secure.requests, 0)
}
