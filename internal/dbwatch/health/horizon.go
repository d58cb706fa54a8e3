package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/base/human"
)

// longHolders hold the horizon back for too long, each on its own.
func (f *facts) longHolders() []Holder {
	return where(f.holders, func(h Holder) bool {
		// With no sample to date it, a slot that nobody uses is still known never to move.
		abandoned := h.Kind == kindSlot && h.PID == 0 && h.Age == nil && h.Behind > 0 && f.unwatched()
		// The two ages are measured differently, so they pass the limit a moment apart.
		alone := f.now.HorizonHeld >= f.HorizonWarn && h.age() >= f.now.HorizonHeld-f.brief()
		return h.age() >= f.HorizonWarn || alone || abandoned
	})
}

// culprits are the holders worth naming: the long ones, or else all that are not brief, with the sessions that will take over from them.
func (f *facts) culprits() []Holder {
	if long := f.longHolders(); len(long) > 0 {
		return long
	}
	old := where(f.holders, func(h Holder) bool { return h.age() >= f.brief() })
	if len(old) == 0 && f.now.HorizonAge >= f.brief() {
		// Its snapshot reaches back to a writer that has ended.
		old = slices.SortedStableFunc(slices.Values(f.holders), func(a, b Holder) int { return cmp.Compare(b.Behind, a.Behind) })
		return old[:min(len(old), 1)]
	}
	return where(f.holders, func(h Holder) bool {
		return h.age() >= f.brief() || h.Kind == kindSession && slices.ContainsFunc(first(old), h.like)
	})
}

func (f *facts) horizon() Finding {
	age, held := f.now.HorizonAge, f.now.HorizonHeld
	culprits := f.culprits()
	names := list(culprits, "; ", Holder.String)
	switch {
	case len(f.longHolders()) > 0:
		lasted := "for " + human.Span(held)
		if held < f.HorizonWarn {
			lasted = "for an unknown time"
		}
		return found(Warn, fmt.Sprintf("The vacuum horizon has been held back %s, so dead rows can't be removed. It is held by %s.",
			lasted, names), forEach(culprits, Holder.End))
	case len(culprits) == 0:
		return f.horizonUnnamed()
	case held >= f.HorizonWarn:
		return found(Warn, fmt.Sprintf("The vacuum horizon has been held back for %s, and is %s old. "+
			"No one transaction is that long: they overlap, so it never catches up. Now it is held by %s.",
			human.Span(held), human.Span(age), names), f.stopOverlap(culprits))
	}
	detail := fmt.Sprintf("The vacuum horizon is %s old. It is held by %s.", human.Span(age), names)
	if !f.unwatched() {
		return found(OK, fmt.Sprintf("%s It last caught up %s ago, and the limit is %s.",
			detail, human.Span(held), human.Span(f.HorizonWarn)))
	}
	detail += " With no service running to take samples, it can't be told when it last caught up."
	if len(culprits) == 1 {
		return found(OK, detail)
	}
	return found(OK, detail, "These overlap. If they always do, vacuum never catches up.", f.stopOverlap(culprits))
}

// horizonUnnamed is for a horizon that nothing is known to have held for long.
func (f *facts) horizonUnnamed() Finding {
	undated := where(f.holders, func(h Holder) bool { return h.Age == nil && h.Behind > 0 })
	if len(undated) == 0 || !f.unwatched() {
		return f.horizonUnseen()
	}
	return found(OK, fmt.Sprintf("The vacuum horizon is held by %s. "+
		"With no service running to take samples, it can't be told for how long.", list(undated, "; ", Holder.String)),
		"Check again in a few minutes, and act if the holder is the same.", undated[0].End())
}

// horizonUnseen is for when the server lists no holder. A managed one may have some of its own, which show only in what vacuum leaves.
func (f *facts) horizonUnseen() Finding {
	const none = "no session, standby, slot or prepared transaction that this server lists"
	advice := lines("Look for long queries on your host's read replicas, and at vacuum_defer_cleanup_age on PostgreSQL 15. "+
		"To see how far back vacuum is held, as the tables' owner:", command("vacuum verbose sluice.queue;"))
	if stuck := where(f.tables, f.vacuumedInVain); len(stuck) > 0 {
		return found(Warn, fmt.Sprintf("The vacuum horizon stands still: a vacuum removed no dead rows from %s. It is held by %s.",
			list(stuck, ", ", Table.String), none), advice)
	}
	if f.now.HorizonHeld >= f.HorizonWarn {
		return found(Warn, fmt.Sprintf("The vacuum horizon has been held back for %s, by %s.", human.Span(f.now.HorizonHeld), none), advice)
	}
	if f.now.HorizonAge >= f.brief() || slices.ContainsFunc(f.tables, f.pilesUp) {
		return unchecked("Whether the vacuum horizon moves can't be told yet. It is held by "+none+".", advice)
	}
	return found(OK, "Nothing holds the vacuum horizon back.")
}

// vacuumedInVain reports whether a table has kept all its many dead rows through a vacuum, with no known holder to explain that.
func (f *facts) vacuumedInVain(t Table) bool {
	samples := f.over(f.window())
	if samples == nil || t.Vacuumed == nil || *t.Vacuumed > f.now.At.Sub(samples[0].At)-f.brief() {
		return false
	}
	least := max(t.Threshold, someDead)
	for _, s := range samples {
		if s.DeadTuples[t.Name] < least || s.HorizonAge >= f.brief() {
			return false
		}
		least = s.DeadTuples[t.Name]
	}
	return true
}

func (f *facts) stopOverlap(culprits []Holder) string {
	sessions := where(culprits, func(h Holder) bool { return h.Kind == kindSession && h.Database == f.server.Database && h.Role != "" })
	switch {
	case len(sessions) > 0:
		return budgetAdvice(sessions)
	case culprits[0].Kind == kindSession:
		return "Run these one at a time, or make them shorter. A budget can't, since it acts only on clients of Sluice's database."
	}
	return culprits[0].End()
}
