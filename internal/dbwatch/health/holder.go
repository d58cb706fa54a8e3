package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/human"
	"github.com/sluice/sluice/internal/dbwatch/sqltag"
)

// The kinds of holder.
const (
	kindSession = "session"
	kindStandby = "standby"
	kindSlot    = "slot"
	// kindReader is an Aurora cluster's reader instance.
	kindReader   = "reader"
	kindPrepared = "prepared"
)

// Holder is what holds the horizon back, or holds a lock.
type Holder struct {
	Kind string
	// Age is for how long, if that can be told. Behind is by how many transactions.
	Age    *time.Duration
	Behind int64
	Writes bool

	// PID is a session's, or for a standby or a slot that of its sender, if it has one.
	PID                                int
	Role, Application, Database, State string
	// Query may hold secrets. A finding shows only its tags.
	Query        string
	StatementAge time.Duration
	// Name is a slot's, a reader's or a prepared transaction's.
	Name string
}

func (h Holder) age() time.Duration {
	if h.Age == nil {
		return 0
	}
	return *h.Age
}

func (h Holder) hidden() bool { return h.Kind == kindSession && h.State == "" }

func (h Holder) idle() bool { return strings.HasPrefix(h.State, "idle") }

// tags leaves out those that differ for each request.
func (h Holder) tags() sqltag.Tags {
	tags := sqltag.Parse(h.Query)
	for _, key := range []string{"traceparent", "tracestate", "request_id"} {
		delete(tags, key)
	}
	return tags
}

// like reports whether two sessions seem to be the same work.
func (h Holder) like(other Holder) bool {
	tags := h.tags()
	return h.Role == other.Role && h.Application == other.Application && maps.Equal(tags, other.tags()) &&
		(len(tags) > 0 || h.Application != "")
}

func (h Holder) String() string {
	lasted := ""
	if h.Age != nil {
		lasted = " for " + human.Span(*h.Age)
	}
	behind := human.Count(h.Behind, "transaction")
	switch h.Kind {
	case kindSlot:
		use := "in use"
		if h.PID == 0 {
			use = "unused"
		}
		return fmt.Sprintf("replication slot %s (%s, %s behind)", quote(h.Name), use, behind)
	case kindStandby:
		return fmt.Sprintf("the feedback of standby %s (pid %d, %s behind)", quote(h.Application), h.PID, behind)
	case kindReader:
		return fmt.Sprintf("the feedback of Aurora reader %s (%s behind)", quote(h.Name), behind)
	case kindPrepared:
		return fmt.Sprintf("prepared transaction %s (role %s, database %s), left open%s",
			quote(h.Name), quote(h.Role), quote(h.Database), lasted)
	}

	about := []string{"role " + quote(h.Role)}
	if h.Role == "" {
		about = []string{"a process of the server's own"}
	}
	if h.Application != "" {
		about = append(about, "application "+quote(h.Application))
	}
	if tags := h.tags(); len(tags) > 0 {
		about = append(about, "tags "+list(slices.Sorted(maps.Keys(tags)), " ", func(key string) string {
			return strings.Trim(quote(key), `"`) + "=" + quote(tags[key])
		}))
	}
	doing := "running"
	switch {
	case h.hidden():
		doing = "in a transaction"
	case h.idle():
		doing = "idle in a transaction that has been open"
	}
	if h.Writes {
		lasted += ", having written in database " + quote(h.Database)
	}
	return fmt.Sprintf("pid %d (%s), %s%s", h.PID, strings.Join(about, ", "), doing, lasted)
}

// End returns advice on how to end the holder, in the form of a Finding's.
func (h Holder) End() string {
	feedback := lines("End the long queries on that standby. Or run this there, after which it cancels queries that conflict with vacuum:",
		command("alter system set hot_standby_feedback = off;"), reload)
	switch {
	case h.Kind == kindSlot && h.PID == 0:
		return lines("Start the standby that uses the slot. If it is gone for good, drop the slot:",
			command("select pg_drop_replication_slot(%s);", literal(h.Name)))
	case h.Kind == kindSlot:
		return fmt.Sprintf("Slot %s passes on a standby's feedback. %s", quote(h.Name), feedback)
	case h.Kind == kindStandby:
		return feedback
	case h.Kind == kindReader:
		return lines(fmt.Sprintf("End the long queries on reader %s. To find them, run this there:", quote(h.Name)),
			command("select pid, usename, application_name, xact_start from pg_stat_activity "+
				"where backend_xmin is not null order by xact_start;"))
	case h.Kind == kindPrepared:
		return lines("Have its transaction manager finish it. "+
			"If that has forgotten it, undo it, as its owner in database "+quote(h.Database)+":",
			command("rollback prepared %s;", literal(h.Name)))
	}
	return lines(fmt.Sprintf("Let pid %d finish. Or end it, as its role or a superuser, which undoes its transaction:", h.PID),
		command("select pg_terminate_backend(%d);", h.PID))
}
