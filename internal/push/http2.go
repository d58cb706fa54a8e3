package push

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// An HTTP/2 connection is pinged after pingAfter of silence, and dropped if
	// the ping or a write stalls for stallTimeout. Otherwise a dead one would
	// swallow every request to its host.
	pingAfter    = 15 * time.Second
	stallTimeout = 15 * time.Second
	// streamWindow is how much of an answer may pile up unread, as while it waits for Room.
	streamWindow = 128 << 10
)

type socketKey struct{}

func newHTTP2Transport() *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ctx.Value(socketKey{}).(*tls.Conn), nil
		},
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout:           pingAfter,
			PingTimeout:               stallTimeout,
			WriteByteTimeout:          stallTimeout,
			MaxReceiveBufferPerStream: streamWindow,
		},
	}
}

// http2Conn carries requests through an http.ClientConn, which resends nothing.
type http2Conn struct {
	entry  *conn
	client *http.ClientConn
}

// newHTTP2 returns a connection that is reserved for one request.
func newHTTP2(ctx context.Context, entry *conn, socket *tls.Conn) (*http2Conn, error) {
	client, err := entry.pool.http2.NewClientConn(context.WithValue(ctx, socketKey{}, socket), "https", entry.route.address())
	if err != nil {
		return nil, err
	}
	// If the target has turned the connection away already, the request finds that out.
	_ = client.Reserve()
	return &http2Conn{entry, client}, nil
}

func (h *http2Conn) multiplexes() bool { return true }
func (h *http2Conn) reserve() bool     { return h.client.Reserve() == nil }
func (h *http2Conn) close()            { h.client.Close() }

func (h *http2Conn) roundTrip(a *attempt) (*http.Response, error) {
	var began atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { began.Store(true) }}
	req := a.request(httptrace.WithClientTrace(a, trace))
	// No body is too small to be held up, since all streams share the connection's window.
	var upload *upload
	if len(a.body) > 0 {
		upload = newUpload(a.body)
		req.Body = io.NopCloser(upload)
		trace.WroteRequest = func(info httptrace.WroteRequestInfo) { upload.end(info.Err) }
	}
	resp, err := h.client.RoundTrip(req)
	if err != nil {
		h.entry.release(idleTimeout)
		// RoundTrip waits for the stream's writer, unless the attempt has ended.
		sent := began.Load() || a.Err() != nil
		a.reached, a.unread = a.reached || sent, !sent
		if isDisowned(err) {
			a.unread, err = true, errTurnedAway
		}
		return nil, err
	}
	a.reached = true
	resp.Body = &http2Body{resp.Body, a, h.entry, upload, resp.StatusCode}
	return resp, nil
}

// streamError has the fields of net/http's unexported error, which errors.As copies into any struct that does.
type streamError struct {
	StreamID, Code uint32
	Cause          error
}

func (streamError) Error() string { return "HTTP/2 stream error" }

// isDisowned reports whether err is one of the two ways in which a server promises that it did not handle a request:
// REFUSED_STREAM, or a GOAWAY that names an earlier stream as its last. net/http has no type for the second.
func isDisowned(err error) bool {
	const refusedStream = 7
	if reset, ok := errors.AsType[streamError](err); ok {
		return reset.Code == refusedStream
	}
	return strings.HasPrefix(err.Error(), "http2: Transport received Server's graceful shutdown GOAWAY")
}

// http2Body is an answer's body. Its Close ends the stream.
type http2Body struct {
	io.ReadCloser
	attempt *attempt
	entry   *conn
	upload  *upload
	status  int
}

func (b *http2Body) Close() error {
	defer b.entry.release(idleTimeout)
	// A stream may wait long for its turn, and a target that wants no more of it resets it.
	b.upload.await(b.attempt, b.status, stallTimeout)
	return b.ReadCloser.Close()
}
