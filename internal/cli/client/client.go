// Package client calls Sluice's HTTP API for the command line.
//
// It never repeats a request that may have changed something and never follows a redirect. Each failure says whether
// the request took effect.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/config"
)

const (
	connectTimeout = 10 * time.Second
	// A server may close an idle connection just as a request is written to it, which would leave that request in doubt.
	idleTimeout = time.Second
	// largestAnswer ends an answer that has no end. No page or body of Sluice's is this long.
	largestAnswer = 256 << 20
)

// Client calls one API.
type Client struct {
	settings config.Client
	agent    string
	http     *http.Client
}

// New returns a Client. Close it when done.
func New(settings config.Client, version string) *Client {
	return &Client{settings, "Sluice-CLI/" + version, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout:     idleTimeout,
		},
	}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Request is one call. A zero Method is GET.
type Request struct {
	Method, Path string
	Query        url.Values
	// Header has further headers. A body is JSON unless they say otherwise.
	Header http.Header
	Body   []byte
	// DryRun marks a request that changes nothing, although it is not a GET.
	DryRun bool
	// Patient marks a route that takes as long as its work, and so gets no timeout by default.
	Patient bool
	// Timeout is for the whole call. 0 is none.
	Timeout time.Duration
	// Expect tells Sluice's answer from another server's.
	Expect Expectation
}

// Answer is a response, read to its end.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Expectation reports whether an answer with a 2xx status is the one that Sluice gives.
type Expectation func(Answer) bool

// Field expects a JSON object with this member.
func Field(name string) Expectation {
	return func(a Answer) bool {
		var members map[string]json.RawMessage
		return json.Unmarshal(a.Body, &members) == nil && members[name] != nil
	}
}

// Into is Field that also decodes the answer.
func Into[T any](value *T, member string) Expectation {
	return func(a Answer) bool { return Field(member)(a) && json.Unmarshal(a.Body, value) == nil }
}

// NoContent expects a 204.
func NoContent(a Answer) bool { return a.Status == http.StatusNoContent }

// Attachment expects a download.
func Attachment(a Answer) bool {
	return strings.HasPrefix(a.Header.Get("Content-Disposition"), "attachment")
}

// Do returns the body of a successful answer. Its error is an *Error.
func (c *Client) Do(ctx context.Context, r Request) ([]byte, error) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	var connected atomic.Bool
	answer, err := c.exchange(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), r)
	var failure *Error
	switch {
	case err != nil:
		failure = c.unanswered(ctx, r, connected.Load(), err)
	case answer.Status/100 == 2 && r.Expect(answer):
		return answer.Body, nil
	default:
		failure = c.answered(answer)
	}
	if failure.Outcome == InDoubt && (r.DryRun || cmp.Or(r.Method, http.MethodGet) == http.MethodGet) {
		failure.Outcome = Unreachable
	}
	failure.Message = c.censor(failure.Message)
	return nil, failure
}

func (c *Client) exchange(ctx context.Context, r Request) (Answer, error) {
	address := c.settings.URL + r.Path
	if len(r.Query) > 0 {
		address += "?" + r.Query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, address, bytes.NewReader(r.Body))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("User-Agent", c.agent)
	if c.settings.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.settings.Token)
	}
	if len(r.Body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, r.Header)
	response, err := c.http.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, largestAnswer))
	if _, endless := errors.AsType[*http.MaxBytesError](err); endless {
		err = fmt.Errorf("the answer is longer than %d MiB", largestAnswer>>20)
	}
	return Answer{response.StatusCode, response.Header, body}, err
}
