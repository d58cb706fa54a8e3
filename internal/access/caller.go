// Package access knows who is calling, what they may do, and what they have done.
//
// A door makes a [Caller] from a token, a console session or SLUICE_CONFIG, and passes it to each store call that changes
// something. The store does its work inside a [Change], which checks the caller, takes the lock and writes the audit line.
package access

import (
	"crypto/sha256"
	"log/slog"

	"github.com/sluice/sluice/internal/base/problem"
)

// Permission is a set of things that a caller may do.
type Permission int

// The permissions.
const (
	// Monitor reads health and metrics.
	Monitor Permission = 1 << iota
	// Enqueue makes jobs, and reads or cancels one by its id.
	Enqueue
	// Operate cancels, retries, pauses and resumes.
	Operate
	// Manage makes, changes and deletes what a document can declare.
	Manage
	// Secrets reads and rotates signing secrets.
	Secrets
	// Administer is for all that no other permission covers.
	Administer

	everything = Administer<<1 - 1
)

// Caller is whoever asks for something. The zero value is a stranger, who may do nothing.
type Caller struct {
	// actor names the caller in the audit log.
	actor string
	can   Permission
	log   *slog.Logger
}

// Admin returns a caller who may do everything, and whose changes are logged under the name actor.
func Admin(actor string, log *slog.Logger) Caller { return Caller{actor, everything, log} }

// Known reports whether the caller may do anything at all.
func (c Caller) Known() bool { return c.can != 0 }

// Can reports whether the caller has any of these permissions.
func (c Caller) Can(oneOf Permission) bool { return c.can&oneOf != 0 }

// Check refuses a caller who has none of these permissions for the named thing. An empty name stands for many things.
func (c Caller) Check(oneOf Permission, name string) error {
	switch {
	case c.Can(oneOf):
		return nil
	case name == "":
		return problem.Forbidden.Errorf("this token may not make this change")
	}
	return problem.Forbidden.Errorf("this token may not make this change to %s", problem.Quote(name))
}

// Tokens has the caller for each token that the settings list.
// It goes by their hashes, so the time that a look-up takes tells nothing about a token.
type Tokens map[[sha256.Size]byte]Caller

// NewTokens returns Tokens whose callers write their changes to log.
func NewTokens(admin, enqueue, metrics []string, log *slog.Logger) Tokens {
	t := Tokens{}
	add := func(tokens []string, caller Caller) {
		for _, token := range tokens {
			t[sha256.Sum256([]byte(token))] = caller
		}
	}
	add(metrics, Caller{"metrics token", Monitor, log})
	add(enqueue, Caller{"enqueue token", Enqueue, log})
	add(admin, Admin("admin token", log))
	return t
}

// Caller returns the holder of a token, or a stranger.
func (t Tokens) Caller(token string) Caller { return t[sha256.Sum256([]byte(token))] }
