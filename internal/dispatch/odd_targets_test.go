//go:build unix

package dispatch_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestARedirectIsAFailedAttemptAndItsPageIsNeverAskedFor(t *testing.T) {
	page := sluicetest.NewReceiver(t, nil)
	c, _ := setup(t, `"retry": {"max_attempts": 2, "max_backoff": "1ms"}`, http.RedirectHandler(page.URL, http.StatusFound).ServeHTTP)
	c.Dispatcher()
	expectAttempts(t, c.Await(c.Enqueue(plainJob), "dead"), "1:302", "2:302")
	if n := len(page.Deliveries()); n != 0 {
		t.Errorf("the page was asked for %d times", n)
	}
}

func TestAnEndlessResponseIsCutAndFreesItsSlot(t *testing.T) {
	c, r := setup(t, `"concurrency": 1, "timeout": "1h"`, func(w http.ResponseWriter, _ *http.Request) {
		for piece := []byte(strings.Repeat("x", 32<<10)); ; {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	})
	c.Dispatcher()
	for _, id := range c.EnqueueMany(3, plain) {
		j := c.Await(id, "succeeded")
		if expectAttempts(t, j, "1:200"); len(j.Attempts[0].Response) != 4096 {
			t.Errorf("%d bytes of the response were kept, want 4096", len(j.Attempts[0].Response))
		}
	}
	r.AwaitOpen(0)
}

func TestARetryComesOnlyAfterTheSecondsOrTheDateInRetryAfter(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	c.Dispatcher()
	// The target's clock is years off, and its Date says so.
	const date, later = "Sun, 01 Mar 2020 12:00:00 GMT", "Sun, 01 Mar 2020 12:00:01 GMT"
	receivers := map[string]*sluicetest.Receiver{}
	for name, ask := range map[string]string{"seconds": "1", "date": later} {
		receivers[name] = sluicetest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", date)
			w.Header().Set("Retry-After", ask)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		c.Target(name, receivers[name].URL, `"retry": {"max_attempts": 2, "max_backoff": "1ms"}`)
		c.Enqueue(`{"target": "` + name + `"}`)
	}
	for name, r := range receivers {
		if log := r.Await(2); log[1].At.Sub(log[0].At) < time.Second {
			t.Errorf("%s: the retry came after %v, want 1s", name, log[1].At.Sub(log[0].At))
		}
	}
}

// closedPort returns the URL of a port that refuses connections until open is called. It stays bound, so nobody else can take it.
func closedPort(t *testing.T) (url string, open func()) {
	t.Helper()
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(socket)
	syscall.ForkLock.RUnlock()
	check(t, err)
	file := os.NewFile(uintptr(socket), "port")
	t.Cleanup(func() { file.Close() })
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(socket)
	check(t, err)
	return fmt.Sprint("http://127.0.0.1:", address.(*syscall.SockaddrInet4).Port), func() {
		check(t, syscall.Listen(socket, 8))
		listener, err := net.FileListener(file)
		check(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: status(http.StatusOK)}}
		server.Start()
		t.Cleanup(server.Close)
	}
}

func TestAClosedPortAndAnUnknownNameAreRecordedAndRetried(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	url, open := closedPort(t)
	c.Target("t", url, `"retry": {"max_attempts": 10000, "max_backoff": "5ms"}`)
	// A label of more than 63 letters can't be put in a DNS query, so no resolver is asked.
	c.Target("unknown", "http://"+strings.Repeat("a", 64)+".invalid", `"retry": {"max_attempts": 2, "max_backoff": "1ms"}`)
	c.Dispatcher()

	unknown := c.Await(c.Enqueue(`{"target": "unknown"}`), "dead")
	expectAttempts(t, unknown, "1:error", "2:error")
	expectError(t, unknown.Attempts[0], ".invalid does not resolve")

	id := c.Enqueue(plainJob)
	pgtest.Eventually(t, "two failed attempts", func() bool { return len(c.Job(id).Attempts) >= 2 })
	open()
	expectError(t, c.Await(id, "succeeded").Attempts[0], "connection refused")
}
