package dispatch_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// egress is the address that the proxies connect from.
const egress = "127.0.0.9"

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// runProxy starts a real proxy, and returns its address.
func runProxy(t *testing.T, port, program string, args ...string) string {
	t.Helper()
	cmd, address := exec.CommandContext(t.Context(), program, args...), "127.0.0.1:"+port
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install tinyproxy-bin and microsocks", err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's end has killed it.
	pgtest.Eventually(t, program+" to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func tinyproxy(t *testing.T) string {
	port := sluicetest.ReservePort(t)
	config := writeFile(t, "Port "+port+"\nListen 127.0.0.1\nBind "+egress+"\nTimeout 60\nLogLevel Critical\nBasicAuth ada hush-hush\n")
	return runProxy(t, port, "tinyproxy", "-d", "-c", config)
}

// behindTLS passes what comes by TLS on to an address.
func behindTLS(t *testing.T, address string, cert sluicetest.Certificate) string {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{cert.Pair}})
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // It ends when either side hangs up.
		to.Close()
	}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			if back, err := net.Dial("tcp", address); err == nil {
				go relay(front, back)
				go relay(back, front)
			}
		}
	}()
	return listener.Addr().String()
}

// whoCalls answers with the caller's address, the Host that it asked for, and its certificate's name.
func whoCalls(w http.ResponseWriter, r *http.Request) {
	from, _, _ := net.SplitHostPort(r.RemoteAddr)
	host, _, _ := net.SplitHostPort(r.Host)
	fmt.Fprint(w, from, " ", host, r.Header.Get("Proxy-Authorization"))
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		fmt.Fprint(w, " ", r.TLS.PeerCertificates[0].Subject.CommonName)
	}
}

// serveTLS starts a target that speaks HTTP/2, and takes only the given clients.
func serveTLS(t *testing.T, own sluicetest.Certificate, clients ...sluicetest.Certificate) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(whoCalls))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{own.Pair}, ClientCAs: x509.NewCertPool(), ClientAuth: tls.RequireAndVerifyClientCert}
	for _, client := range clients {
		server.TLS.ClientCAs.AppendCertsFromPEM([]byte(client.Cert))
	}
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func tlsOf(ca, client sluicetest.Certificate) string {
	return fmt.Sprintf(`"tls": {"ca": %q, "cert": %q, "key": %q}`, ca.Cert, client.Cert, client.Key)
}

// firstAttempt sends a job, and cancels it once it has had an attempt.
func firstAttempt(t *testing.T, c *sluicetest.Cluster, target string) job.Attempt {
	t.Helper()
	id := c.Enqueue(`{"target": "` + target + `"}`)
	pgtest.Eventually(t, "an attempt at "+target, func() bool { return len(c.Job(id).Attempts) > 0 })
	c.Call(200, "POST", "/v1/jobs/cancel?state=unfinished", "")
	return c.Job(id).Attempts[0]
}

func expectAnswer(t *testing.T, a job.Attempt, want string) {
	t.Helper()
	if a.Response != want || a.Error != nil {
		t.Errorf("got the answer %q and the error %v, want %q", a.Response, a.Error, want)
	}
}

func TestEveryKindOfProxyCarriesDeliveriesBehindTheGuard(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	server, client := sluicetest.NewCertificate(t, "server"), sluicetest.NewCertificate(t, "client")
	plain := sluicetest.NewReceiver(t, whoCalls)
	byName := strings.Replace(plain.URL, "127.0.0.1", "localhost", 1)
	c.Target("plain", byName, "")
	c.Target("secure", serveTLS(t, server, client), tlsOf(server, client))
	c.Target("guarded", byName, `"public_only": true`)
	c.Target("closed", "http://127.0.0.1:"+sluicetest.ReservePort(t), `"breaker": false`)

	tiny, socksPort := tinyproxy(t), sluicetest.ReservePort(t)
	socks := runProxy(t, socksPort, "microsocks", "-i", "127.0.0.1", "-p", socksPort, "-b", egress, "-u", "ada", "-P", "hush-hush")
	for _, proxy := range []string{"http://%s@" + tiny, "socks5://%s@" + socks, "https://%s@" + behindTLS(t, tiny, server)} {
		t.Log(proxy)
		d := c.DispatcherProcess("SLUICE_PROXY="+fmt.Sprintf(proxy, "ada:hush%2Dhush"), "SSL_CERT_FILE="+writeFile(t, server.Cert))
		expectAnswer(t, firstAttempt(t, c, "plain"), egress+" localhost")
		expectAnswer(t, firstAttempt(t, c, "secure"), egress+" 127.0.0.1 client")
		expectError(t, firstAttempt(t, c, "guarded"), "is not a public address")
		closed := firstAttempt(t, c, "closed")
		if expectError(t, closed, "the proxy did not connect to 127.0.0.1:"); closed.Interrupted {
			t.Error("a target that refuses the proxy must cost an attempt")
		}
		d.Stop()
	}
	// A proxy that is away, refuses us or can't be trusted costs no attempt, and nothing goes around it.
	for _, proxy := range []string{
		"http://127.0.0.1:" + sluicetest.ReservePort(t), "http://ada:wrong-hush@" + tiny, "socks5://ada:wrong-hush@" + socks,
		"https://ada:hush-hush@" + behindTLS(t, tiny, client),
	} {
		d := c.Dispatcher("SLUICE_PROXY=" + proxy)
		a := firstAttempt(t, c, "plain")
		if expectError(t, a, "the proxy in SLUICE_PROXY can't be used"); !a.Interrupted || strings.Contains(*a.Error+d.Output.String(), "hush") {
			t.Errorf("%s: got %+v and the log %s", proxy, a, d.Output)
		}
		d.Stop()
	}
	if n := len(plain.Deliveries()); n != 3 {
		t.Errorf("the target got %d requests, want one through each proxy", n)
	}
}

func TestEachTargetHasItsOwnCertificateAndAuthority(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	server, ada, bob := sluicetest.NewCertificate(t, "server"), sluicetest.NewCertificate(t, "ada"), sluicetest.NewCertificate(t, "bob")
	url := serveTLS(t, server, ada, bob)
	c.Target("ada", url, tlsOf(server, ada))
	c.Target("bob", url, tlsOf(server, bob))
	c.Target("nameless", url, fmt.Sprintf(`"tls": {"ca": %q}`, server.Cert))
	c.Target("wary", url, tlsOf(bob, ada))
	c.Target("plain", url, "")
	c.Dispatcher()
	// Each comes after another has left a connection open to the same server.
	expectAnswer(t, firstAttempt(t, c, "ada"), "127.0.0.1 127.0.0.1 ada")
	expectAnswer(t, firstAttempt(t, c, "bob"), "127.0.0.1 127.0.0.1 bob")
	if a := firstAttempt(t, c, "nameless"); a.Status != nil {
		t.Errorf("a target without a certificate got in: %+v", a)
	}
	expectError(t, firstAttempt(t, c, "wary"), "unknown authority")
	expectError(t, firstAttempt(t, c, "plain"), "unknown authority")

	shown := c.Call(200, "PATCH", "/v1/targets/ada", "{"+tlsOf(server, bob)+"}").Body
	if !strings.Contains(shown, `"key":"***"`) || strings.Contains(shown, "PRIVATE") {
		t.Errorf("the key shows in %s", shown)
	}
	c.Call(200, "PUT", "/v1/targets/ada", shown)
	pgtest.Eventually(t, "the new certificate", func() bool { return firstAttempt(t, c, "ada").Response == "127.0.0.1 127.0.0.1 bob" })
}
