package push

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

func TestFailingTargetDoesNotEmptyThePool(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		healthy, failing := serve(t, c, protocol, status(200)), serve(t, c, protocol, status(503))
		dropping := serve(t, c, protocol, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		for _, url := range []string{failing.URL, dropping.URL, "http://missing.test"} {
			wantResult(t, c.Do(t.Context(), post(healthy.URL)), 200, "")
			wantVerdict(t, c.Do(t.Context(), post(url)), Retry)
		}
		wantResult(t, c.Do(t.Context(), post(healthy.URL)), 200, "")
		wantCount(t, "connections", &healthy.conns, 1)
	})
}

func TestFailedAnswerIsKeptAndNotRetried(t *testing.T) {
	for _, code := range []int{403, 429, 500, 503} {
		c := newClient(t)
		s := serve(t, c, "http", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "not now", code) })
		res := c.Do(t.Context(), post(s.URL))
		wantResult(t, res, code, "")
		wantCount(t, "requests", &s.requests, 1)
		if string(res.Response) != "not now\n" {
			t.Errorf("response = %q", res.Response)
		}
	}
}

func TestConnectionsAreKeptUntilClose(t *testing.T) {
	const width = 32
	c := newClient(t)
	var arrived, done sync.WaitGroup
	s := serve(t, c, "http", func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	})
	for range 2 {
		arrived.Add(width)
		for range width {
			done.Go(func() { wantResult(t, c.Do(t.Context(), post(s.URL)), 200, "") })
		}
		done.Wait()
	}
	wantCount(t, "connections", &s.conns, width)
	c.Close()
	eventually(t, "all connections close", func() bool { return s.closed.Load() == width })
}

func TestProxyInTheEnvironmentIsIgnored(t *testing.T) {
	c := newClient(t)
	proxy, target := serve(t, c, "http", status(502)), serve(t, c, "http", status(200))
	t.Setenv("HTTP_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "other.test")
	// By name, because net/http never proxies a loopback address.
	wantResult(t, c.Do(t.Context(), post(byName(target.URL))), 200, "")
	wantCount(t, "connections to the proxy", &proxy.conns, 0)
}

// TestLibraryDefaults shows why Client replaces each of go-retryablehttp's defaults.
func TestLibraryDefaults(t *testing.T) {
	lib := retryablehttp.NewClient()
	transport := lib.HTTPClient.Transport.(*http.Transport)
	if transport.Proxy == nil || transport.HTTP2 != nil || lib.HTTPClient.Timeout != 0 || lib.Logger == nil {
		t.Error("want a proxy and a logger, and neither health pings nor a timeout")
	}
	if want := runtime.GOMAXPROCS(0) + 1; transport.MaxIdleConnsPerHost != want {
		t.Errorf("keeps %d idle connections per host, want %d", transport.MaxIdleConnsPerHost, want)
	}
	var slept time.Duration
	for try := range lib.RetryMax {
		slept += lib.Backoff(lib.RetryWaitMin, lib.RetryWaitMax, try, nil)
	}
	if slept != 15*time.Second {
		t.Errorf("would sleep %s in Do, want 15s", slept)
	}

	asked := func(value string) time.Duration {
		return lib.Backoff(time.Second, time.Minute, 0,
			&http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {value}}})
	}
	if asked("31536000") <= maxRetryAfter || asked("9999999999") >= 0 || asked("Sun Nov  6 08:49:37 2095") != time.Second {
		t.Error("want Retry-After to be uncapped, to overflow, and to be unread as an asctime date")
	}

	var logged strings.Builder
	lib.Logger, lib.RetryMax, transport.Proxy = log.New(&logged, "", 0), 0, nil
	get := func(url string) int {
		resp, err := lib.Get(url)
		if err != nil {
			return 0
		}
		defer resp.Body.Close()
		_, _ = io.Copy(io.Discard, resp.Body)
		return resp.StatusCode
	}
	healthy, failing := serve(t, nil, "http", status(200)), serve(t, nil, "http", status(503))
	moved := serve(t, nil, "http", http.RedirectHandler(healthy.URL, http.StatusFound).ServeHTTP)
	if got := get(moved.URL + "/?token=secret"); got != 200 || !strings.Contains(logged.String(), "token=secret") {
		t.Errorf("got %d and the log %q, want the redirect followed and the query logged", got, &logged)
	}
	if got := get(failing.URL); got != 0 {
		t.Errorf("got %d, want the answer dropped", got)
	}
	eventually(t, "the failure closes the healthy target's connection", func() bool { return healthy.closed.Load() == 1 })
}

func TestIdleConnectionsAreLimitedOverAllHostsAndProtocols(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	c.pool.maxIdle = 2
	var servers []*server
	for _, protocol := range []string{"h2", "http", "https", "h2", "http"} {
		s := serve(t, c, protocol, status(200))
		wantResult(t, c.Do(t.Context(), post(s.URL)), 200, "")
		servers = append(servers, s)
	}
	for _, s := range servers[:3] {
		eventually(t, "the oldest connections close", func() bool { return s.closed.Load() == 1 })
	}
	for _, s := range servers[3:] {
		wantResult(t, c.Do(t.Context(), post(s.URL)), 200, "")
		wantCount(t, "connections", &s.conns, 1)
	}
}

func TestEvictionFailsNoRequest(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	c.pool.maxIdle = 1
	var done sync.WaitGroup
	var servers []*server
	for _, protocol := range []string{"http", "https", "h2"} {
		servers = append(servers, serve(t, c, protocol, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	}
	const senders, each = 8, 15
	for sender := range senders * len(servers) {
		done.Go(func() {
			for n := range each {
				r := post(servers[sender%len(servers)].URL)
				r.Body = fmt.Append(nil, sender, n)
				if res := c.Do(t.Context(), r); res.Status != 200 || !bytes.Equal(res.Response, r.Body) {
					t.Errorf("sent %s, got %+v", r.Body, res)
				}
			}
		})
	}
	done.Wait()
	for _, s := range servers {
		wantCount(t, "requests", &s.requests, senders*each)
	}
}

func TestABurstPastHTTP2sStreamLimitIsAllInFlightAtOnce(t *testing.T) {
	t.Parallel()
	const width = 300 // net/http's server allows 250 streams.
	c := newClient(t)
	var arrived, done sync.WaitGroup
	arrived.Add(width)
	s := serve(t, c, "h2", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/wait" {
			arrived.Done()
			arrived.Wait()
		}
	})
	wantResult(t, c.Do(t.Context(), post(s.URL)), 200, "")
	for range width {
		done.Go(func() { wantResult(t, c.Do(t.Context(), post(s.URL+"/wait")), 200, "") })
	}
	done.Wait()
	wantCount(t, "requests", &s.requests, width+1)
}
