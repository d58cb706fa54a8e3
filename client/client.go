// Package client is the Go client of Sluice.
//
// An application enqueues jobs with [Client.Enqueue], or inside its own transaction with [EnqueueTx] or [EnqueueSQL], and
// waits for them with [Client.Wait]. A receiver wraps its handler in [Verify], and may [Snooze] a job or finish it later
// with [Client.Complete]. [Client.Do] reaches the rest of the API.
//
// A Client never repeats a request that may have changed something, and never follows a redirect.
// Each failure is an [*Error] that says whether the request took effect.
package client

import (
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	// A server may close an idle connection just as a request is written to it, which would leave that request in doubt.
	idleTimeout = time.Second
)

// Client calls one API. It is safe for concurrent use.
type Client struct {
	// UserAgent may be changed before the first call.
	UserAgent string

	url, token string
	http       *http.Client
}

// New returns a Client for the API at url, which ends before /v1. The token may be empty for `sluice dev`, or to finish jobs later.
func New(url, token string) *Client {
	return &Client{"Sluice-Go", strings.TrimRight(strings.TrimSpace(url), "/"), strings.TrimSpace(token), &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout:     idleTimeout,
			MaxIdleConnsPerHost: 100,
		},
	}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }
