package push

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"sync/atomic"
)

// maxStreams bounds how often an attempt is offered to an HTTP/2 server that
// turns it away unread. net/http alone would go on until the deadline.
const maxStreams = 3

var (
	errClosed     = errors.New("the target closed the connection")
	errReset      = errors.New("the target reset the HTTP/2 stream with PROTOCOL_ERROR")
	errTurnedAway = errors.New("the target kept refusing the HTTP/2 stream")
)

// attempt is the context of one Do. It follows the request from connection to
// connection, to tell whether the target may have read it.
//
// That is needed because net/http sends a request again by itself, with no
// setting to stop it: over HTTP/1, a GET or any request with an Idempotency-Key
// when a kept-alive connection closes; over HTTP/2, any request whose stream is
// reset with PROTOCOL_ERROR.
//
// net/http calls the hooks that change an attempt on the goroutine of Do.
type attempt struct {
	context.Context
	cancel context.CancelFunc
	trace  httptrace.ClientTrace

	// conn is the HTTP/1 connection last taken, if the last was one.
	conn          *countingConn
	reused        bool
	writtenBefore int64

	// streams counts the times that an HTTP/2 connection was taken.
	streams        int
	protocolResets *atomic.Uint64
	resetsBefore   uint64

	// halted is why the attempt was stopped from being sent again.
	halted error
}

type attemptKey struct{}

func newAttempt(ctx context.Context, cancel context.CancelFunc, protocolResets *atomic.Uint64) *attempt {
	a := &attempt{cancel: cancel, protocolResets: protocolResets}
	a.trace.GotConn = a.gotConn
	a.Context = httptrace.WithClientTrace(context.WithValue(ctx, attemptKey{}, a), &a.trace)
	return a
}

// attemptFrom returns the attempt that ctx descends from.
func attemptFrom(ctx context.Context) *attempt {
	return ctx.Value(attemptKey{}).(*attempt)
}

// gotConn runs just before each sending. HTTP/2 can resend without passing the
// pool's check, but writes nothing once the context is canceled.
func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	if a.haltIfSpent() != nil {
		return
	}
	a.conn, _ = info.Conn.(*countingConn)
	if a.conn != nil {
		a.reused, a.writtenBefore = info.Reused, a.conn.written.Load()
		return
	}
	a.streams++
	a.resetsBefore = a.protocolResets.Load()
}

// haltIfSpent cancels the attempt, and says why, if it must not be sent again.
func (a *attempt) haltIfSpent() error {
	switch {
	case a.wrote():
		a.halted = errClosed
	// HTTP/2 also resends after GOAWAY and REFUSED_STREAM, which promise that
	// the request was not handled. It doesn't say which happened, so any
	// PROTOCOL_ERROR in the pool meanwhile is taken to be this stream's.
	case a.streams > 0 && a.protocolResets.Load() != a.resetsBefore:
		a.halted = errReset
	case a.streams >= maxStreams:
		a.halted = errTurnedAway
	default:
		return nil
	}
	a.cancel()
	return a.halted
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
