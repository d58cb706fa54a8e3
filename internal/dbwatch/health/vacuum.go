package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/human"
)

const (
	// Fewer dead rows than these are not worth a warning: that they stay, or that autovacuum has not come for them.
	manyDead, someDead = 50_000, 1_000
	// A queue is bloated if it is this large, and has this many bytes for each row. A row needs about 250.
	bloatedQueue, bloatedRow = 1 << 30, 2_500
	// PostgreSQL stops giving out transaction ids at an age of about 2.1 billion.
	oldTransactionID, criticalTransactionID = 1_000_000_000, 1_500_000_000
)

// Table is one of Sluice's, by PostgreSQL's statistics.
type Table struct {
	Name       string
	Live       int64
	Autovacuum bool
	// Threshold is how many dead rows call for an autovacuum.
	Threshold int64
	// Vacuumed is how long ago that was, if the statistics know.
	Vacuumed *time.Duration
}

func (t Table) sql() string { return "sluice." + identifier(t.Name) }

func (t Table) String() string { return quote(t.Name) }

type lock struct {
	Holder
	Table, Mode string
	// Vacuum marks the lock of a vacuum or an analyze.
	Vacuum bool
}

func (l lock) describe() string {
	return fmt.Sprintf("Table %s is locked (%s) by %s.", quote(l.Table), l.Mode, l.Holder)
}

func (t Table) vacuum() string { return command("vacuum %s;", t.sql()) }

// change tells how a figure has moved since the oldest sample at hand.
func (f *facts) change(figure func(Sample) int64, text func(int64) string) string {
	if len(f.history) == 0 {
		return ""
	}
	then := f.history[0]
	return fmt.Sprintf(", against %s %s ago", text(figure(then)), human.Span(f.now.At.Sub(then.At)))
}

func (f *facts) deadTuples() Finding {
	piled := where(f.tables, f.pilesUp)
	if len(piled) == 0 {
		return found(OK, fmt.Sprintf("Sluice's tables have %s%s.",
			human.Count(f.now.Dead(), "dead row"), f.change(Sample.Dead, human.Number)))
	}
	detail := "Dead rows pile up: " + list(piled, "; ", func(t Table) string {
		dead := func(s Sample) int64 { return s.DeadTuples[t.Name] }
		return fmt.Sprintf("table %s has %s%s", t, human.Number(dead(f.now)), f.change(dead, human.Number))
	}) + "."
	advice := "Remove them as the tables' owner, and see the autovacuum finding for why they stayed:"
	if f.now.HorizonAge >= f.brief() {
		advice = "Vacuum can't remove them all while the horizon is held back, so see that finding first. Then, as the tables' owner:"
	}
	return found(Warn, detail, advice, forEach(piled, Table.vacuum))
}

// pilesUp reports whether a table is largely dead rows, and has not been rid of half of them within the window.
// A busy queue makes a million between two vacuums, so their number alone says nothing.
func (f *facts) pilesUp(t Table) bool {
	if f.now.DeadTuples[t.Name] < max(manyDead, t.Live/2) {
		return false
	}
	samples := f.over(f.window())
	if samples == nil {
		return f.unwatched()
	}
	var most int64
	for _, s := range samples {
		dead := s.DeadTuples[t.Name]
		most = max(most, dead)
		if dead <= t.Threshold || dead < most/2 {
			return false
		}
	}
	return true
}

func (f *facts) tableSize() Finding {
	bytes := f.now.TableBytes
	largest := slices.MaxFunc(f.tables, func(a, b Table) int { return cmp.Compare(bytes[a.Name], bytes[b.Name]) })
	detail := fmt.Sprintf("Sluice's tables take %s%s. The largest is %s, with %s.",
		human.Size(f.now.Bytes()), f.change(Sample.Bytes, human.Size), largest, human.Size(bytes[largest.Name]))
	if len(bytes) < len(f.tables) {
		detail += " That leaves out the tables that are locked."
	}
	queue, jobs := bytes["queue"], f.now.Unfinished.Int64
	if queue < max(bloatedQueue, bloatedRow*(jobs+f.now.DeadTuples["queue"])) {
		return found(OK, detail)
	}
	return found(Warn, fmt.Sprintf("The queue takes %s for %s, so it is mostly empty space. %s", human.Size(queue), f.jobs(jobs), detail),
		"New jobs will use that space. To give it back, run this as the table's owner; enqueues and deliveries wait until it ends:",
		command("vacuum full sluice.queue;"))
}

// vacuumPatience is how long a table may wait for autovacuum.
func (f *facts) vacuumPatience() time.Duration {
	return f.window() + 2*min(f.server.Naptime, time.Minute)
}

func (f *facts) autovacuum() Finding {
	s := f.server
	blocking := where(f.locks, func(l lock) bool { return !l.Vacuum && (l.Age == nil || *l.Age >= f.brief()) })
	exempt := where(f.tables, func(t Table) bool { return !t.Autovacuum })
	late := where(f.tables, f.late)
	waiting := fmt.Sprintf("has not come for %s, due for about %s or more", list(late, ", ", Table.String), human.Span(f.vacuumPatience()))
	switch {
	case len(blocking) > 0:
		return found(Warn, "Autovacuum is blocked. "+blocking[0].describe(), blocking[0].End())
	case !s.Autovacuum || !s.TrackCounts:
		name := "autovacuum"
		if s.Autovacuum {
			name = "track_counts"
		}
		return found(Warn, fmt.Sprintf("Autovacuum is off, by the setting %s, so dead rows are never removed.", name),
			"Turn it on, as a superuser or in your host's settings:", command("alter system set %s = on;", name), reload)
	case len(exempt) > 0:
		turnOn := texts(exempt, func(t Table) string { return command("alter table %s reset (autovacuum_enabled);", t.sql()) })
		return found(Warn, fmt.Sprintf("Autovacuum is off for %s.", list(exempt, ", ", Table.String)),
			"Turn it on, as the tables' owner:", lines(turnOn...))
	case len(late) == 0:
		return found(OK, "Autovacuum is on, and no table has waited long for it.")
	}
	advice := lines("Vacuum now, as the tables' owner:", forEach(late, Table.vacuum))
	switch {
	case s.Workers >= s.MaxWorkers:
		return found(Warn, fmt.Sprintf("Autovacuum is starved: with %s, all busy, it %s.", human.Count(s.MaxWorkers, "worker"), waiting),
			advice, "Give it more workers, as a superuser. Before PostgreSQL 18 that takes a restart:",
			command("alter system set autovacuum_max_workers = %d;", s.MaxWorkers+3), reload)
	case s.Naptime > time.Minute:
		advice = lines(advice, fmt.Sprintf("It looks only every %s. As a superuser:", human.Span(s.Naptime)),
			command("alter system set autovacuum_naptime = '1min';"), reload)
	default:
		advice = lines(advice, "Then look in the server's log for autovacuum's errors.")
	}
	return found(Warn, fmt.Sprintf("Autovacuum is late: it %s.", waiting), advice)
}

func (f *facts) late(t Table) bool {
	patience := f.vacuumPatience()
	due := func(s Sample) bool { return s.DeadTuples[t.Name] > max(t.Threshold, someDead) }
	if !due(f.now) || t.Vacuumed != nil && *t.Vacuumed < patience ||
		slices.ContainsFunc(f.locks, func(l lock) bool { return l.Vacuum && l.Table == t.Name }) {
		return false
	}
	if samples := f.over(patience); samples != nil {
		return due(samples[0])
	}
	return f.unwatched() && f.server.Uptime >= patience
}

func (f *facts) transactionIDAge() Finding {
	age, s := f.now.TransactionIDAge, f.server
	detail := fmt.Sprintf("The oldest unfrozen transaction id, in database %s, is %s old",
		quote(s.OldestDatabase), human.Count(age, "transaction"))
	// Autovacuum only starts to freeze at autovacuum_freeze_max_age.
	status := Warn
	switch {
	case age >= criticalTransactionID:
		status = Critical
	case age < min(2*s.FreezeMaxAge, max(oldTransactionID, s.FreezeMaxAge+s.FreezeMaxAge/10)):
		return found(OK, detail+".")
	}
	return found(status,
		fmt.Sprintf("%s. Autovacuum should have frozen it at %s, and near 2,100,000,000 the server refuses all writes.",
			detail, human.Number(s.FreezeMaxAge)),
		"End any old transaction or replication slot; see the horizon finding. Then, as a superuser in that database:", command("vacuum;"))
}
