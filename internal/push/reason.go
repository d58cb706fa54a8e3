package push

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"unicode"
)

const maxReasonBytes, maxLocationBytes = 300, 2 << 10

// reason words err for Result.Error. Errors can hold text that the target
// chose, such as the names in its certificate.
func reason(err error) string {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper quotes the whole URL
	}
	return printable(describe(err), maxReasonBytes)
}

// printable returns text as it can be stored and shown, cut after limit bytes.
func printable(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

func describe(err error) string {
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return refused.Error()
	}
	if proxy, ok := errors.AsType[*proxyError](err); ok {
		return proxy.Error()
	}
	if header, ok := errors.AsType[*headerError](err); ok {
		return header.Error()
	}
	if handshake, ok := errors.AsType[*handshakeError](err); ok {
		return "the TLS handshake failed: " + describe(handshake.cause)
	}
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return strings.TrimPrefix(cert.Err.Error(), "x509: ")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the target doesn't speak TLS; should the URL begin with http://?"
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return "the name " + dns.Name + " does not resolve"
		}
		return "could not look up " + dns.Name + ": " + dns.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && op.Addr != nil {
		return "could not connect to " + op.Addr.String() + ": " + describe(op.Err)
	}
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return "the target reset the connection"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errClosed.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer within " + connectTimeout.String()
	}
	return describeText(err.Error())
}

// describeText handles the errors for which net/http has no type. They may
// quote the answer, and an answer may echo the request, so quotations go.
func describeText(text string) string {
	switch {
	case strings.Contains(text, "malformed"):
		return errNotHTTP.Error()
	case strings.Contains(text, "protocol version"):
		return "the target does not speak TLS 1.2 or later"
	}
	text, _, _ = strings.Cut(text, `"`)
	return strings.TrimRight(strings.TrimPrefix(text, "net/http: "), " :=[")
}
