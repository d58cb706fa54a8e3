package target

import (
	"maps"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/problem"
)

// permit refuses a change that would take a caller beyond its own targets and permissions.
// What an admin has set may stay, so that a team can put back what it has read.
func permit(by access.Caller, before, after *Target) error {
	for _, callback := range changedCallbacks(before, after) {
		if err := by.CheckReference(callback.field, callback.name); err != nil {
			return err
		}
	}
	if err := permitEvents(by, before, after); err != nil {
		return err
	}
	if !before.Deleted && after.Secret != before.Secret && !by.Can(access.Secrets) {
		return problem.Forbidden.Errorf("secret: to replace it needs a token that can secrets; leave it out to keep it")
	}
	if by.Can(access.Administer) {
		return nil
	}
	// The dispatchers' cloud identity is the installation's, and opens other teams' services too.
	if after.Auth != before.Auth {
		return problem.Forbidden.Errorf("auth: only an admin sets, changes or removes it")
	}
	if field := redirection(before, after); field != "" && after.Auth.Type != "" {
		return problem.Forbidden.Errorf("%s: only an admin changes it on a target that has auth", field)
	}
	return nil
}

// redirection names a changed setting that has a say in who gets a request, or in what it asks of a cloud's API.
func redirection(before, after *Target) string {
	switch {
	case after.URL != before.URL:
		return "url"
	case after.Method != before.Method:
		return "method"
	case after.AllowOverrides && !before.AllowOverrides:
		return "allow_overrides"
	case after.TLS.CA != before.TLS.CA:
		return "tls.ca"
	case after.Auth.Type == AWSSigV4 && !maps.Equal(after.Headers, before.Headers):
		return "headers"
	}
	return ""
}

// nameFor quotes a name for a message, unless it is beyond the caller's scope.
func nameFor(by access.Caller, name string) string {
	if by.Scope().Has(name) {
		return problem.Quote(name)
	}
	return "(not among this token's names)"
}
