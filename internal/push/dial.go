package push

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"
)

// connectTimeout bounds a dial and its handshake under however long an
// attempt. A name's addresses share it, so one dead address can't use it up.
const connectTimeout = 30 * time.Second

// dialer opens the connections that one guard permits.
type dialer struct {
	guard guard
	proxy proxy
	tcp   net.Dialer
	tls   tls.Config
}

func newDialer(g guard, through *url.URL) *dialer {
	// Some TLS 1.2 servers have no key exchange but RSA's, which browsers still offer and Go does not.
	// It comes last in the offer, and the handshake keeps a third party from forcing it.
	suites := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return &dialer{
		guard: g,
		proxy: proxy{through},
		tcp:   net.Dialer{Control: g.control},
		tls: tls.Config{
			NextProtos:   []string{"h2", "http/1.1"},
			CipherSuites: suites,
			// IIS and Apache renegotiate after a request, to ask for a client certificate that may be optional.
			Renegotiation: tls.RenegotiateFreelyAsClient,
		},
	}
}

// dial returns a *tls.Conn if the route is secure.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	plain, err := r.connect(ctx)
	if err != nil || !r.secure {
		return plain, err
	}
	config := r.dialer.tls.Clone()
	config.ServerName = r.host
	if r.tls != nil {
		config.RootCAs, config.GetClientCertificate = r.tls.RootCAs, r.tls.GetClientCertificate
	}
	conn := tls.Client(plain, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, &handshakeError{err}
	}
	return conn, nil
}

func (r route) connect(ctx context.Context) (net.Conn, error) {
	d := r.dialer
	if d.proxy.URL != nil {
		return d.proxy.dial(ctx, d.guard, r.host, r.port)
	}
	return d.tcp.DialContext(ctx, "tcp", r.address())
}

// isShortage reports whether err says that this machine has run out of something that a connection needs.
func isShortage(err error) bool {
	// A failed look-up keeps only the text of its cause.
	dns, lookingUp := errors.AsType[*net.DNSError](err)
	for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM} {
		if errors.Is(err, errno) || lookingUp && strings.HasSuffix(dns.Err, errno.Error()) {
			return true
		}
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && errors.Is(err, syscall.EADDRNOTAVAIL) && hasSourceFor(op.Addr)
}

// hasSourceFor tells a machine with no free TCP port from one with no address of the target's family, which
// gives the same error and won't recover. To connect a UDP socket sends nothing.
func hasSourceFor(to net.Addr) bool {
	conn, err := net.Dial("udp", to.String())
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// handshakeError is a failure of TLS on a connection that had opened.
type handshakeError struct{ cause error }

func (e *handshakeError) Error() string { return "TLS handshake: " + e.cause.Error() }
