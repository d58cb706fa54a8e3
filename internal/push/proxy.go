package push

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	socks "golang.org/x/net/proxy"
)

// proxy opens tunnels through an HTTP, HTTPS or SOCKS5 proxy. It is only ever asked for an address that the guard has seen.
// Given a name, the proxy would look it up again, and might get another answer. So plain HTTP is tunnelled too.
type proxy struct{ *url.URL }

// proxyError is a failure to get a tunnel. It is ours if the proxy could not be used at all, which says nothing of the target.
type proxyError struct {
	text string
	ours bool
}

func (e *proxyError) Error() string { return e.text }

func unusable(why string) error {
	return &proxyError{"the proxy in SLUICE_PROXY can't be used: " + why, true}
}

func unreached(to, why string) error {
	return &proxyError{text: "the proxy did not connect to " + to + ": " + why}
}

// dial tries the host's addresses in turn, those of IPv4 first, since every proxy has that.
func (p proxy) dial(ctx context.Context, g guard, host, port string) (net.Conn, error) {
	addresses, first := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	deadline, _ := ctx.Deadline()
	for i, address := range addresses {
		to := net.JoinHostPort(address.Unmap().String(), port)
		err := g.control("tcp", to, nil)
		if err == nil {
			share, cancel := context.WithTimeout(ctx, max(2*time.Second, time.Until(deadline)/time.Duration(len(addresses)-i)))
			var conn net.Conn
			conn, err = p.tunnel(share, to)
			cancel()
			if err == nil || proxyIsUnusable(err) || ctx.Err() != nil {
				return conn, err
			}
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func proxyIsUnusable(err error) bool {
	failure, ok := errors.AsType[*proxyError](err)
	return ok && failure.ours
}

func (p proxy) tunnel(ctx context.Context, to string) (net.Conn, error) {
	port := cmp.Or(p.Port(), map[string]string{"http": "80", "https": "443", "socks5": "1080"}[p.Scheme])
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(p.Hostname(), port))
	if err != nil {
		return nil, unusable(withoutAddress(err))
	}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	conn := socket
	switch p.Scheme {
	case "socks5":
		err = p.askSOCKS(ctx, conn, to)
	case "https":
		secure := tls.Client(socket, &tls.Config{ServerName: p.Hostname()})
		if err = secure.HandshakeContext(ctx); err != nil {
			err = unusable(describe(&handshakeError{err}))
			break
		}
		conn = overTLS{secure}
		fallthrough
	default:
		err = p.askHTTP(conn, to)
	}
	if !stop() {
		err = unreached(to, "no answer came in time")
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

// withoutAddress describes a failed dial. The proxy's address is not for all who may read an attempt.
func withoutAddress(err error) string {
	if _, lookingUp := errors.AsType[*net.DNSError](err); lookingUp {
		return "its name could not be looked up"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return describe(err)
}

// overTLS is a tunnel that is not taken for the target's own TLS, and whose Close can't block.
type overTLS struct{ net.Conn }

func (c overTLS) Close() error { return c.Conn.(*tls.Conn).NetConn().Close() }

func (p proxy) askHTTP(conn net.Conn, to string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{"User-Agent": {"Sluice"}}}
	if p.User != nil {
		password, _ := p.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(p.User.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return unusable(withoutAddress(err))
	}
	// The target has not been spoken to, so the reader takes nothing of its.
	answer, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), request) //nolint:bodyclose // It is the tunnel.
	switch {
	case err != nil:
		return unusable("it gave no answer in HTTP")
	case answer.StatusCode == http.StatusProxyAuthRequired, answer.StatusCode == http.StatusUnauthorized:
		return unusable(fmt.Sprintf("it answered %d; check its user name and password", answer.StatusCode))
	case answer.StatusCode == http.StatusForbidden:
		return unreached(to, "it answered 403; it must allow CONNECT to this address and port")
	case answer.StatusCode/100 != 2:
		return unreached(to, fmt.Sprintf("it answered %d", answer.StatusCode))
	}
	return nil
}

// opened is a dialer of one connection that is open already.
type opened struct{ conn net.Conn }

func (o opened) Dial(string, string) (net.Conn, error) { return o.conn, nil }

func (p proxy) askSOCKS(ctx context.Context, conn net.Conn, to string) error {
	var login *socks.Auth
	if p.User != nil {
		password, _ := p.User.Password()
		login = &socks.Auth{User: p.User.Username(), Password: password}
	}
	dialer, err := socks.SOCKS5("tcp", p.Host, login, opened{conn})
	if err == nil {
		_, err = dialer.(socks.ContextDialer).DialContext(ctx, "tcp", to)
	}
	if err == nil {
		return nil
	}
	// The library has no type for the proxy's own report of a failure.
	if _, reply, reported := strings.Cut(err.Error(), "unknown error "); reported {
		return unreached(to, reply)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return unreached(to, "no answer came in time")
	}
	return unusable(withoutAddress(err))
}
