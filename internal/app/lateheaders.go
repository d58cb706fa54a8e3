package app

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

const lateHeadersAnswer = "HTTP/1.1 408 Request Timeout\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"the request's headers came too slowly\n"

// lateHeadersListener answers a request whose headers time out. net/http would hang up without a word.
type lateHeadersListener struct{ net.Listener }

func (l lateHeadersListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &followedConn{TCPConn: tcp}, err
	}
	return conn, err
}

type followedConn struct {
	*net.TCPConn
	// between is set while the server waits for a request's headers, and begun once their first byte has come.
	between, begun atomic.Bool
}

// followRequests is the server's ConnState.
func followRequests(conn net.Conn, state http.ConnState) {
	if c, ok := conn.(*followedConn); ok {
		c.between.Store(state == http.StateNew || state == http.StateIdle)
		c.begun.Store(false)
	}
}

func (c *followedConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	switch {
	case n > 0:
		c.begun.Store(true)
	case errors.Is(err, os.ErrDeadlineExceeded) && c.between.Load() && c.begun.Load():
		// These fail only if the client has gone.
		_ = c.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(c, lateHeadersAnswer)
		_ = c.CloseWrite() // Otherwise net/http may add a 400 for the header line that was cut.
	}
	return n, err
}
