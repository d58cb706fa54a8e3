package push

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/binary"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/dns/dnsmessage"
)

func TestMain(m *testing.M) {
	// Property tests are repeatable; -rapid.seed=0 draws a fresh seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	// The slow tests wait for timeouts, so more of them run at once than there may be cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}

const (
	// patience bounds a wait that only a broken test sits out.
	patience = 30 * time.Second
	// brief is the timeout of an attempt that is meant to run out.
	brief = 500 * time.Millisecond
)

var policy = Policy{MaxAttempts: 3, MinBackoff: time.Second, MaxBackoff: time.Minute, GiveUpOn: []int{410}}

// newClient returns a client that may reach loopback.
func newClient(t testing.TB) *Client {
	return newClientAllowing(t, netip.MustParsePrefix("127.0.0.0/8"))
}

// newClientAllowing returns a client whose DNS queries stay in the process.
func newClientAllowing(t testing.TB, allow ...netip.Prefix) *Client {
	c := NewClient(Options{Allow: allow, UserAgent: "Sluice/test", MaxIdle: 64})
	resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerDNS(server)
		return client, nil
	}}
	c.allowing.tcp.Resolver = resolver
	c.publicOnly.tcp.Resolver = resolver
	t.Cleanup(c.Close)
	return c
}

// answerDNS answers one query. It knows only receiver.test, at 127.0.0.1.
func answerDNS(conn net.Conn) {
	defer conn.Close()
	buf := make([]byte, 1024)
	n, err := conn.Read(buf)
	var m dnsmessage.Message
	if err != nil || m.Unpack(buf[2:n]) != nil {
		return
	}
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	switch q := m.Questions[0]; {
	case q.Name.String() != "receiver.test.":
		m.RCode = dnsmessage.RCodeNameError
	case q.Type == dnsmessage.TypeA:
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	if packed, err := m.Pack(); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...))
	}
}

func byName(url string) string { return strings.Replace(url, "127.0.0.1", "receiver.test", 1) }

// countDials counts c's dials, and calls before, if set, ahead of each.
func countDials(c *Client, before func(n int32)) *atomic.Int32 {
	var dials atomic.Int32
	control := c.allowing.tcp.Control
	c.allowing.tcp.Control = func(network, address string, raw syscall.RawConn) error {
		if n := dials.Add(1); before != nil {
			before(n)
		}
		return control(network, address, raw)
	}
	return &dials
}

func post(url string) *Request {
	return &Request{
		JobID: "job_1", Target: "email", Attempt: 1, MaxAttempts: 3,
		Method: http.MethodPost, URL: url, Body: []byte(`{"n":1}`),
		Keys: [][]byte{[]byte("first key")}, Timeout: patience,
	}
}

// server is an httptest.Server that counts what reaches it.
type server struct {
	*httptest.Server
	conns, closed, requests atomic.Int32
}

// serve starts a server that speaks "http", "https" or "h2", and has c trust it.
func serve(t testing.TB, c *Client, protocol string, handler http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if (r.ProtoMajor == 2) != (protocol == "h2") {
			t.Errorf("the %s server was spoken to in %s", protocol, r.Proto)
		}
		handler(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.conns.Add(1)
		case http.StateClosed:
			s.closed.Add(1)
		default:
		}
	}
	t.Cleanup(s.Close)
	if protocol == "http" {
		s.Start()
		return s
	}
	s.EnableHTTP2 = protocol == "h2"
	s.StartTLS()
	trust(c, s.Certificate())
	return s
}

func trust(c *Client, cert *x509.Certificate) {
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	c.allowing.tls.RootCAs = roots
	c.publicOnly.tls.RootCAs = roots
}

func eachProtocol(t *testing.T, test func(t *testing.T, c *Client, protocol string)) {
	for _, protocol := range []string{"http", "https", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, newClient(t), protocol)
		})
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// hang holds a request until its client leaves.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// listen gives each connection to handle, and returns the address.
func listen(t *testing.T, handle func(net.Conn)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			wg.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		l.Close()
		wg.Wait()
	})
	return l.Addr().String()
}

// serveRaw reads one request on each connection, leaves the rest to answer,
// and returns the URL.
func serveRaw(t *testing.T, answer func(net.Conn)) string {
	return "http://" + listen(t, func(conn net.Conn) {
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.Copy(io.Discard, req.Body)
			answer(conn)
		}
	})
}

// say writes text, and reports whether the client is still there.
func say(w io.Writer, text string) bool {
	_, err := io.WriteString(w, text)
	return err == nil
}

func awaitClose(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// wantResult checks the status, and that Error holds reason or is empty like it.
func wantResult(t testing.TB, got Result, status int, reason string) {
	t.Helper()
	if got.Status != status || !strings.Contains(got.Error, reason) || reason == "" && got.Error != "" {
		t.Errorf("got status %d and error %q, want %d and %q", got.Status, got.Error, status, reason)
	}
}

func wantVerdict(t *testing.T, res Result, want Verdict) {
	t.Helper()
	if got, _ := policy.Judge(res, 1, 0.5); got != want {
		t.Errorf("verdict on %+v = %d, want %d", res, got, want)
	}
}

func wantCount(t *testing.T, what string, got *atomic.Int32, want int32) {
	t.Helper()
	if n := got.Load(); n != want {
		t.Errorf("%d %s, want %d", n, what, want)
	}
}
