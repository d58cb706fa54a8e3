package health

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

const (
	statementTimeout   = "statement_timeout"
	idleTimeout        = "idle_in_transaction_session_timeout"
	transactionTimeout = "transaction_timeout"
)

var (
	timeoutNames = []string{statementTimeout, idleTimeout, transactionTimeout}
	zero         = regexp.MustCompile(`^[\s0.]+[a-z]*\s*$`)
)

// setting is a timeout that new sessions get: those of one role, or with no role all others.
type setting struct {
	Name, Role string
	Value      pgtype.Text
}

func (s setting) set() bool { return s.Value.Valid && !zero.MatchString(s.Value.String) }

func (s setting) String() string {
	text := "not set"
	switch {
	case !s.Value.Valid:
		text = "unknown (this connection's own value hides the server's)"
	case s.set():
		text = quote(s.Value.String)
	}
	if s.Role != "" {
		text += " for role " + quote(s.Role)
	}
	return text
}

// setting returns what a role's sessions get, unless this version of PostgreSQL lacks the setting.
func (f *facts) setting(name, role string) (setting, bool) {
	for _, role := range []string{role, ""} {
		if i := slices.IndexFunc(f.settings, func(s setting) bool { return s.Name == name && s.Role == role }); i >= 0 {
			return f.settings[i], true
		}
	}
	return setting{}, false
}

func (f *facts) timeouts() Finding {
	const limits = "No timeout stops queries that overlap, a replication slot, a standby's feedback or a prepared transaction."
	var states, unset []string
	for _, name := range timeoutNames {
		general, exists := f.setting(name, "")
		if !exists {
			states = append(states, name+" needs PostgreSQL 17")
			continue
		}
		state := name + " is " + general.String()
		if roles := where(f.settings, func(s setting) bool { return s.Name == name && s.Role != "" }); len(roles) > 0 {
			state += ", but " + list(roles, ", ", setting.String)
		}
		states = append(states, state)
		if general.Value.Valid && !general.set() {
			unset = append(unset, command("alter database %s set %s = %s;", identifier(f.server.Database), name, f.timeoutValue()))
		}
	}
	detail := "For new sessions, " + strings.Join(states, "; ") + "."

	for _, h := range f.longHolders() {
		name := f.timeoutFor(h)
		own, exists := f.setting(name, h.Role)
		if whole, _ := f.setting(transactionTimeout, h.Role); exists && !own.set() && !whole.set() {
			return found(Warn, fmt.Sprintf("With %s, session %d would not have held the horizon back for so long. %s", name, h.PID, detail),
				"Set it for that role's new sessions:",
				command("alter role %s in database %s set %s = %s;", identifier(h.Role), identifier(h.Database), name, f.timeoutValue()),
				limits)
		}
	}
	if len(unset) == 0 {
		return found(OK, detail, limits)
	}
	return found(OK, detail, "To end a runaway session unaided, if none of your work takes longer:", lines(unset...), limits)
}

// timeoutFor names the timeout that would have ended a holder, if there is one.
func (f *facts) timeoutFor(h Holder) string {
	switch {
	case h.Kind != kindSession || h.hidden() || h.Role == "" || h.Database != f.server.Database:
		return ""
	case h.StatementAge < h.age()/2:
		return transactionTimeout
	case h.idle():
		return idleTimeout
	}
	return statementTimeout
}

func (f *facts) timeoutValue() string {
	if seconds := int(f.HorizonWarn.Seconds()); seconds%60 != 0 {
		return fmt.Sprintf("'%ds'", seconds)
	}
	return fmt.Sprintf("'%dmin'", int(f.HorizonWarn.Minutes()))
}

func (f *facts) visibility() Finding {
	role := f.server.Role
	if f.server.SeesAll {
		return found(OK, fmt.Sprintf("Role %s can see what every session does.", quote(role)))
	}
	detail := fmt.Sprintf("Role %s lacks pg_read_all_stats. "+
		"It sees the pid, role and application of other roles' sessions, but not their tags, state or start.", quote(role))
	advice := lines("As an administrator, grant it. The role can then read the text of every query on the server:",
		command("grant pg_read_all_stats to %s;", identifier(role)))
	if f.horizon().Status != OK && slices.ContainsFunc(f.culprits(), Holder.hidden) {
		return found(Warn, detail+" Such a session holds the horizon back.", advice)
	}
	return unchecked(detail, advice)
}
