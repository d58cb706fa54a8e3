package db

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

const protocolViolation = "08P01"

// poolerRefusal is how PgBouncer turns down a login. It gives every error one code, an outage's too, so only the words tell.
var poolerRefusal = regexp.MustCompile(
	`authentication failed|login rejected|no such (user|database)|does not exist|unsupported startup parameter`)

// Code returns the SQLSTATE of err, or "" if the server did not raise it.
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// LockTimedOut reports whether a transaction gave up waiting for a lock. It wrote nothing.
func LockTimedOut(err error) bool { return Code(err) == "55P03" }

// Denied reports whether the role lacks a privilege.
func Denied(err error) bool { return Code(err) == "42501" }

// Contended reports whether a transaction gave up on a lock, or was ended to break a deadlock. It wrote nothing, and can be run again.
func Contended(err error) bool { return LockTimedOut(err) || Code(err) == "40P01" }

// Unavailable reports whether err means that the database is away, or has a
// [Fault], and not that it objects to the statement. A write may have committed all the same, unless [NothingStored].
func Unavailable(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, fault := FaultOf(err)
	if connecting || fault {
		return true
	}
	if code := Code(err); code != "" {
		// Connection trouble, shutdown; a transaction that stalled half way.
		return inClass(err, "08", "57") || code == "25P03"
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}

// Unwritable reports whether err says that the server is read-only. A standby has a second way of saying so: it refuses to plan
// a statement that has the unlogged epoch in it. That error's code is a general one, and its words depend on the locale.
func Unwritable(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (server.Code == "25006" || server.Code == "0A000" && server.Routine == "get_relation_info")
}

// refused reports whether connecting failed for a reason that lies in the connection string.
func refused(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == protocolViolation {
		return connecting && poolerRefusal.MatchString(server.Message)
	}
	// A parameter's value; the role or password; the database; a parameter's name or the right to connect.
	return connecting && (untrusted || inClass(err, "22", "28", "3D", "42"))
}

func inClass(err error, classes ...string) bool {
	code := Code(err)
	return slices.Contains(classes, code[:min(2, len(code))])
}

// uncommitted is the error of a writing transaction that is known not to have committed.
type uncommitted struct{ error }

func (u uncommitted) Unwrap() error { return u.error }

// NothingStored reports whether err ended a writing transaction that is known not to have committed.
func NothingStored(err error) bool {
	_, ok := errors.AsType[uncommitted](err)
	return ok
}

// rolledBack reports whether the server raised err and went on. One that ends the session, or that a pooler raised, may follow a commit.
func rolledBack(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.SeverityUnlocalized == "ERROR" && !inClass(err, "08")
}
