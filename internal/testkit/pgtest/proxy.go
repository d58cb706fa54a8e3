package pgtest

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"
)

// Fault is what a Proxy does to an intercepted write.
type Fault int

const (
	// LoseAnswer forwards the write, lets the server finish it, drops the answer and closes both sides.
	LoseAnswer Fault = iota + 1
	// HoldRequest closes the client's side at once, and forwards the write only at Restore: a statement
	// that commits late. The held write survives a Cut.
	HoldRequest
	// StallAnswer forwards the write and then moves nothing more on that connection until Restore: a frozen
	// client. The proxy takes in about 200 kB of the answer, and the rest backs up into the server.
	StallAnswer
)

// Proxy is a loopback TCP proxy in front of a database. Its methods are safe for concurrent use.
type Proxy struct {
	t       testing.TB
	url     string
	running sync.WaitGroup

	mu       sync.Mutex
	upstream string
	cut      bool
	silent   bool
	links    map[*link]struct{}
	traps    []trap
	restored chan struct{} // closed and replaced by Restore
	arrival  time.Time     // of the latest connection
}

// trap is an armed fault.
type trap struct {
	marker []byte
	fault  Fault
	fired  chan struct{}
}

// NewProxy starts a proxy that lasts until the test ends. The URL must name a host and a port.
func NewProxy(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	u, err := url.Parse(databaseURL)
	if err != nil || u.Port() == "" {
		t.Fatal("a proxy needs a URL of the form postgres://user:password@host:port/database")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("start a proxy: %v", err)
	}
	// The proxy outlives the test's context, so that cleanups can still use it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	p := &Proxy{t: t, upstream: u.Host, links: map[*link]struct{}{}, restored: make(chan struct{})}

	query := u.Query()
	query.Set("sslmode", "disable") // The proxy reads the protocol.
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	p.url = u.String()
	alias(p.url, databaseURL)

	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			p.arrival = time.Now()
			p.mu.Unlock()
			p.running.Go(func() { p.serve(ctx, client.(*net.TCPConn)) })
		}
	})
	t.Cleanup(func() {
		cancel()
		unregister(p.url)
		listener.Close()
		p.running.Wait()
	})
	return p
}

// URL returns the database's URL by way of the proxy.
func (p *Proxy) URL() string { return p.url }

// AwaitRetry waits for a new connection, and then for one that comes at least gap later.
// By then a client has tried the database, failed, and tried again.
func (p *Proxy) AwaitRetry(gap time.Duration) {
	p.t.Helper()
	after := func(moment time.Time) (arrival time.Time) {
		Eventually(p.t, "a connection to the proxy", func() bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			arrival = p.arrival
			return arrival.After(moment)
		})
		return arrival
	}
	after(after(time.Now()).Add(gap))
}

// Cut closes all connections, and closes new ones as they arrive until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	for l := range p.links {
		l.close()
	}
}

// Silence makes the database's host vanish. Open connections carry nothing more, for good, and are not
// closed. Those made before the next Restore are accepted, and never answered.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = true
	for l := range p.links {
		l.silent.Store(true)
		l.muted.Store(true)
	}
}

// Switch sends new connections to the host and port of another URL. Open ones stay where they are.
func (p *Proxy) Switch(databaseURL string) {
	p.t.Helper()
	u, err := url.Parse(databaseURL)
	if err != nil {
		p.t.Fatal("a proxy needs a URL to switch to")
	}
	alias(p.url, databaseURL)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.upstream = u.Host
}

// Restore ends a Cut or a Silence, and lets held traffic flow. Faults that have not fired stay armed.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut, p.silent = false, false
	close(p.restored)
	p.restored = make(chan struct{})
}

// Intercept arms a fault for the next write from a client that contains marker. The channel closes when
// the write is caught, which is before the server has finished it.
//
// pgx sends a statement's text only to prepare it, in a write of its own. To catch the execution, use one of
// its arguments as the marker.
func (p *Proxy) Intercept(marker []byte, f Fault) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	fired := make(chan struct{})
	p.traps = append(p.traps, trap{bytes.Clone(marker), f, fired})
	return fired
}

// spring fires the first trap that request matches. It returns the fault, or 0, and a channel that the
// next Restore closes.
func (p *Proxy) spring(l *link, request []byte) (Fault, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.traps, func(t trap) bool { return bytes.Contains(request, t.marker) })
	if i < 0 {
		return 0, nil
	}
	t := p.traps[i]
	p.traps = slices.Delete(p.traps, i, i+1)
	if t.fault == HoldRequest {
		delete(p.links, l)
	}
	close(t.fired)
	return t.fault, p.restored
}

// route says where a new connection goes, unless it is to get no answer.
func (p *Proxy) route() (upstream string, silent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.upstream, p.silent
}

// admit puts a link where Cut finds it, unless the proxy is cut.
func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.cut {
		p.links[l] = struct{}{}
		l.silent.Store(p.silent)
	}
	return !p.cut
}

func (p *Proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}
