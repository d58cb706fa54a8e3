package push

import (
	"cmp"
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	defaultMaxIdle = 100
	idleTimeout    = 90 * time.Second
)

// pool is an http.RoundTripper that sends a request once, over a connection that it keeps for the next.
//
// It stands in for http.Transport, which resends on its own: a GET or a request with an Idempotency-Key when a
// kept-alive connection closes, and any request after HTTP/2's PROTOCOL_ERROR. The target may have handled those.
// Nor does a Transport limit its idle HTTP/2 connections.
type pool struct {
	// http2 makes HTTP/2 clients of open connections, and never gets a request.
	http2 *http.Transport

	mu sync.Mutex
	// offered has each route's connections that may take a request: the idle ones, and all that speak HTTP/2.
	offered map[route][]*conn
	// idle lists the connections that have no request, the longest idle first.
	idle    list.List
	maxIdle int
}

// route is what requests must have in common to share a connection.
// The dialer is part of it, because a guard sees a connection only as it is dialled.
type route struct {
	dialer *dialer
	// tls is a target's own, whose client certificate no other target may borrow.
	tls        *tls.Config
	secure     bool
	host, port string
}

func (r route) address() string { return net.JoinHostPort(r.host, r.port) }

// protocol is HTTP/1 or HTTP/2 on one connection.
type protocol interface {
	// multiplexes reports whether it can carry several requests at once.
	multiplexes() bool
	// reserve reports whether it can take a request, which must then follow. It does not block.
	reserve() bool
	// roundTrip sends a and notes in it what became of it. It releases the connection if it fails, and otherwise the response's Close does.
	roundTrip(a *attempt) (*http.Response, error)
	close()
}

// conn is a connection's entry in its pool.
type conn struct {
	protocol
	pool  *pool
	route route

	// The pool's lock guards the rest.
	requests int
	// place is nil unless the connection is idle.
	place  *list.Element
	expiry *time.Timer
}

func newPool(maxIdle int) *pool {
	return &pool{http2: newHTTP2Transport(), offered: map[route][]*conn{}, maxIdle: cmp.Or(maxIdle, defaultMaxIdle)}
}

// RoundTrip takes only a request whose context is an attempt, which has its headers and its body.
func (p *pool) RoundTrip(req *http.Request) (*http.Response, error) {
	a := attemptFrom(req.Context())
	a.connected, a.unread = false, false
	c, err := p.connect(a, req)
	if err != nil {
		a.failedDials++
		return nil, err
	}
	a.connected = true
	resp, err := c.roundTrip(a)
	if err == nil && resp.StatusCode/100 == 3 {
		// Without it http.Client follows no redirect. CheckRedirect would not
		// do: the client drops an answer whose Location is malformed before it asks.
		a.location = resp.Header.Get("Location")
		delete(resp.Header, "Location")
	}
	return resp, err
}

// connect returns a connection that is reserved for req.
func (p *pool) connect(a *attempt, req *http.Request) (*conn, error) {
	if err := a.Err(); err != nil {
		return nil, err
	}
	r := route{dialer: a.dialer, tls: a.tls, host: req.URL.Hostname(), port: cmp.Or(req.URL.Port(), "80")}
	if req.URL.Scheme == "https" {
		r.secure, r.port = true, cmp.Or(req.URL.Port(), "443")
	}
	c := p.take(r)
	if c != nil {
		return c, nil
	}
	socket, err := r.dial(a)
	if err != nil {
		return nil, err
	}
	c = &conn{pool: p, route: r, requests: 1}
	secure, ok := socket.(*tls.Conn)
	if !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
		c.protocol = newHTTP1(c, socket)
		return c, nil
	}
	// Each request of a burst dials, and the first connection serves them all.
	other := p.take(r)
	if other != nil {
		socket.Close()
		return other, nil
	}
	if c.protocol, err = newHTTP2(a, c, secure); err != nil {
		socket.Close()
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.offered[r] = append(p.offered[r], c)
	return c, nil
}

// take reserves the newest connection of the route that has room, or returns nil.
func (p *pool) take(r route) *conn {
	var stale []*conn
	defer func() { closeAll(stale) }()
	p.mu.Lock()
	defer p.mu.Unlock()
	// To remove a connection moves only those that the loop has passed.
	for _, c := range slices.Backward(p.offered[r]) {
		switch {
		case c.reserve():
			c.requests++
			p.wake(c)
			if !c.multiplexes() {
				p.withdraw(c)
			}
			return c
		case c.requests == 0:
			stale = append(stale, p.remove(c))
		}
	}
	return nil
}

// release ends a request on c, and keeps c for another that comes within idleFor. That may cost the longest idle connection its place.
func (c *conn) release(idleFor time.Duration) {
	p := c.pool
	var surplus []*conn
	defer func() { closeAll(surplus) }()
	p.mu.Lock()
	defer p.mu.Unlock()
	c.requests--
	if c.requests > 0 {
		return
	}
	if !c.multiplexes() {
		p.offered[c.route] = append(p.offered[c.route], c)
	}
	c.place = p.idle.PushBack(c)
	if c.expiry == nil {
		c.expiry = time.AfterFunc(idleFor, c.closeIfIdle)
	} else {
		c.expiry.Reset(idleFor)
	}
	surplus = p.trim()
}

func (c *conn) closeIfIdle() {
	c.pool.mu.Lock()
	idle := c.place != nil
	if idle {
		c.pool.remove(c)
	}
	c.pool.mu.Unlock()
	if idle {
		c.close()
	}
}

// close closes the idle connections, and each other one when its requests have ended.
func (p *pool) close() {
	p.mu.Lock()
	p.maxIdle = 0
	surplus := p.trim()
	p.mu.Unlock()
	closeAll(surplus)
}

// closeAll is called without the pool's lock, since closing can wait for the network.
func closeAll(conns []*conn) {
	for _, c := range conns {
		c.close()
	}
}

// trim removes the idle connections that are too many. It and the methods below need the lock.
func (p *pool) trim() (surplus []*conn) {
	for p.idle.Len() > p.maxIdle {
		surplus = append(surplus, p.remove(p.idle.Front().Value.(*conn)))
	}
	return surplus
}

// remove forgets an idle connection, and returns it for the caller to close.
func (p *pool) remove(c *conn) *conn {
	p.wake(c)
	p.withdraw(c)
	return c
}

func (p *pool) wake(c *conn) {
	if c.place != nil {
		p.idle.Remove(c.place)
		c.place = nil
		c.expiry.Stop()
	}
}

func (p *pool) withdraw(c *conn) {
	conns := p.offered[c.route]
	if len(conns) == 1 {
		delete(p.offered, c.route)
		return
	}
	// The newest is the one that is usually taken.
	at := len(conns) - 1
	if conns[at] != c {
		at = slices.Index(conns, c)
	}
	p.offered[c.route] = slices.Delete(conns, at, at+1)
}
