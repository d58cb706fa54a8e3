package push

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
)

// maxStreams stops an attempt from opening connection after connection to an
// HTTP/2 server that turns it away unread. A few refusals are normal: a burst
// can pass a new connection's stream limit before that limit is known.
const maxStreams = 8

var (
	errClosed     = errors.New("the target closed the connection")
	errTurnedAway = errors.New("the target kept refusing the HTTP/2 stream")
)

// attempt is the context of one Do. It follows the request from connection to
// connection, to tell whether the target may have read it.
//
// That is needed because when a kept-alive HTTP/1 connection closes, net/http
// resends a GET, or any request with an Idempotency-Key, and has no setting to
// stop it.
//
// net/http calls gotConn and checkSend on the goroutine of Do.
type attempt struct {
	context.Context
	trace httptrace.ClientTrace

	// conn is the connection last taken, if that was for HTTP/1.
	conn          *countingConn
	reused        bool
	writtenBefore int64
	// streams counts the times that an HTTP/2 connection was taken.
	streams int
}

type attemptKey struct{}

func newAttempt(ctx context.Context) *attempt {
	a := &attempt{}
	a.trace.GotConn = a.gotConn
	a.Context = httptrace.WithClientTrace(context.WithValue(ctx, attemptKey{}, a), &a.trace)
	return a
}

// attemptFrom returns the attempt that ctx descends from.
func attemptFrom(ctx context.Context) *attempt {
	return ctx.Value(attemptKey{}).(*attempt)
}

func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	a.conn, _ = info.Conn.(*countingConn)
	if a.conn == nil {
		a.streams++
		return
	}
	a.reused, a.writtenBefore = info.Reused, a.conn.written.Load()
}

// checkSend returns what ended the attempt, if it must not be sent again.
func (a *attempt) checkSend() error {
	switch {
	case a.wrote():
		return errClosed
	case a.streams >= maxStreams:
		return errTurnedAway
	default:
		return nil
	}
}

// wrote reports whether any of the request left over HTTP/1. The count is
// final: net/http waits for its writer before it gives up on a connection.
func (a *attempt) wrote() bool {
	return a.conn != nil && a.conn.written.Load() != a.writtenBefore
}

// worthRetrying reports whether err left the request unread and may pass at once.
func (a *attempt) worthRetrying(err error) bool {
	if a.Err() != nil || a.wrote() {
		return false
	}
	if _, ok := errors.AsType[*refusedError](err); ok {
		return false
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return !op.Timeout()
	}
	return a.conn != nil && a.reused
}

// stage says how far the attempt had come, to end a sentence.
func (a *attempt) stage(status int) string {
	switch {
	case status != 0:
		return "while reading the response"
	case a.conn == nil && a.streams == 0:
		return "while connecting"
	default:
		return "while waiting for an answer"
	}
}
