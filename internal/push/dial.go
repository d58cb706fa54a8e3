package push

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// connectTimeout bounds a dial and its handshake under however long an
	// attempt. A name's addresses share it, so one dead address can't use it up.
	connectTimeout = 30 * time.Second
	// connectGrace is how long a dial may outlive its attempt. That attempt has
	// often taken another connection that came free, and the pool needs this one.
	connectGrace = time.Second
)

// dialer opens connections for a pool. Those for HTTP/1 are countingConns.
type dialer struct {
	tcp net.Dialer
	tls tls.Config
}

func newDialer(g guard) *dialer {
	return &dialer{
		tcp: net.Dialer{Control: g.control},
		tls: tls.Config{NextProtos: []string{"h2", "http/1.1"}},
	}
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := connectContext(ctx)
	defer cancel()
	conn, err := d.tcp.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &countingConn{Conn: conn}, nil
}

func (d *dialer) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := connectContext(ctx)
	defer cancel()
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	plain, err := d.tcp.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	config := d.tls.Clone()
	config.ServerName = host
	conn := tls.Client(plain, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, &handshakeError{err}
	}
	// net/http speaks HTTP/2 only over a bare *tls.Conn.
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		return conn, nil
	}
	return &countingConn{Conn: conn}, nil
}

// connectContext ties a dial to its attempt again: net/http passes on the
// request's values, but neither its deadline nor its cancellation.
func connectContext(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(parent, connectTimeout)
	stop := context.AfterFunc(attemptFrom(parent), func() { time.AfterFunc(connectGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// isShortage reports whether err says that this machine has run out of something that a connection needs.
func isShortage(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.ENOBUFS, syscall.ENOMEM}, errno)
}

// handshakeError is a failure of TLS on a connection that had opened.
type handshakeError struct{ cause error }

func (e *handshakeError) Error() string { return "TLS handshake: " + e.cause.Error() }

// countingConn counts the bytes of requests that have left on a connection.
// It sits above TLS, so that the alert that closes one doesn't count.
type countingConn struct {
	net.Conn
	written atomic.Int64
}

func (c *countingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n))
	return n, err
}
