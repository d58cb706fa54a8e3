package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/human"
)

const (
	// longWait is how long a job may be due before a warning.
	longWait = 5 * time.Minute
	// leastGrowth is how many jobs a backlog must gain in each half of the window.
	leastGrowth = 50

	// A claim of this many jobs takes about twice as long as an empty one.
	claimDoubles = 50
	// Claims have drifted if they take this many times as long as before, and are no longer quick.
	claimDrift = 4
	quickClaim = 20 * time.Millisecond
	// slowClaim is too slow whatever went before.
	slowClaim = 250 * time.Millisecond
	// leastReports keeps one bad moment from counting as a drift.
	leastReports = 3
)

// claim is the median claim in one report of a dispatcher's stats.
type claim struct {
	Recent bool
	Took   time.Duration
	Jobs   float64
}

type outage struct {
	Target string
	Since  time.Time
}

var queueLocked = found(Warn, "The queue is locked, so its jobs can't be counted or sent.",
	"See the autovacuum finding, which names a lock that lasts.")

// waiting is the backlog of the targets that are not paused.
func (s Sample) waiting() int64 { return s.Backlog.Int64 - s.Paused.Int64 }

// jobs writes a number that came from counting the queue.
func (f *facts) jobs(n int64) string {
	if !f.now.Exact.Bool {
		return "about " + human.Count(n, "job")
	}
	return human.Count(n, "job")
}

// silentDispatcher has a lease, and has stopped reporting. It has most likely died.
type silentDispatcher struct {
	Host, Version string
	Quiet         time.Duration
}

func (d silentDispatcher) String() string {
	host := "an unknown host"
	if d.Host != "" {
		host = "host " + quote(d.Host)
	}
	return fmt.Sprintf("%s (version %s, no report for %s)", host, quote(d.Version), human.Span(d.Quiet))
}

// working is how many dispatchers are known to be at work.
func (f *facts) working() int64 { return max(0, f.now.Dispatchers-int64(len(f.silent))) }

func (f *facts) dispatchers() Finding {
	live := fmt.Sprintf("Sluice has %s", human.Count(f.working(), "live dispatcher"))
	none := "No dispatcher is running"
	advice := "Start the program dispatcher with this database's DATABASE_URL. If one is running, its log says why it has no lease."
	silence := ""
	if len(f.silent) > 0 {
		silence = fmt.Sprintf(" Silent: %s.", list(f.silent, "; ", silentDispatcher.String))
		none = "No dispatcher is reporting"
		advice = "See whether the silent one still runs, and read its log. Another takes over its jobs when its lease ends."
	}
	switch {
	case f.working() > 0 && len(f.silent) == 0:
		return found(OK, live+".")
	case f.working() > 0:
		return found(Warn, live+"."+silence, advice)
	case f.now.waiting() > 0:
		return found(Critical, fmt.Sprintf("%s, with %s due.%s", none, f.jobs(f.now.waiting()), silence), advice)
	}
	return found(Warn, none+", so no job will be sent."+silence, advice)
}

func (f *facts) backlog() Finding {
	now := f.now
	if !now.Backlog.Valid {
		return queueLocked
	}
	samples := where(f.over(f.window()), func(s Sample) bool { return s.Backlog.Valid })
	if len(samples) > 2 {
		start, middle := samples[0], samples[len(samples)/2]
		// An estimate wobbles, and a busy queue always has some jobs that came a moment ago.
		grew := func(from, to Sample) bool { return to.waiting()-from.waiting() >= max(leastGrowth, from.waiting()/50) }
		if grew(start, middle) && grew(middle, now) && *now.OldestDueAge >= f.brief() {
			return found(Warn, fmt.Sprintf("The backlog is growing: it has %s, against %s %s ago.",
				f.jobs(now.Backlog.Int64), human.Number(start.Backlog.Int64), human.Span(now.At.Sub(start.At))), f.speedUp())
		}
	}
	detail := fmt.Sprintf("The backlog has %s, of %s unfinished.", f.jobs(now.Backlog.Int64), human.Number(now.Unfinished.Int64))
	if now.Paused.Int64 > 0 {
		detail += fmt.Sprintf(" Paused targets have %s of it.", f.jobs(now.Paused.Int64))
	}
	return found(OK, detail)
}

func (f *facts) oldestDue() Finding {
	age := f.now.OldestDueAge
	switch {
	case age == nil:
		return queueLocked
	case !f.now.OldestTarget.Valid:
		return found(OK, "No job is overdue.")
	}
	detail := fmt.Sprintf("The oldest waiting job, of target %s, has been due for %s.", quote(f.now.OldestTarget.String), human.Span(*age))
	if *age < longWait {
		return found(OK, detail)
	}
	return found(Warn, detail, f.speedUp())
}

// speedUp advises on the target whose job has waited longest.
func (f *facts) speedUp() string {
	name := f.now.OldestTarget.String
	switch {
	case f.working() == 0:
		return "Start a dispatcher."
	case slices.ContainsFunc(f.outages, func(o outage) bool { return o.Target == name }):
		return fmt.Sprintf("Target %s is down: see the breakers finding.", quote(name))
	}
	return lines("Look at the target that has waited longest. "+
		"Unless it is held, raise its concurrency, rate or per_key limits as far as its endpoint allows:",
		command("sluice targets show %s", argument(name)),
		"If all of a dispatcher's slots are in use, raise SLUICE_MAX_IN_FLIGHT or start another.")
}

func (f *facts) claimTime() Finding {
	recent := where(f.claims, func(c claim) bool { return c.Recent })
	recent = recent[:min(len(recent), 4*max(1, int(f.now.Dispatchers)))]
	if len(recent) == 0 {
		return found(OK, "No live dispatcher has reported a claim in the last 2m.")
	}
	now := rank(recent, 2)
	detail := "A claim takes " + now.String()
	limit := slowClaim
	if earlier := where(f.claims, func(c claim) bool { return !c.Recent }); len(earlier) > 0 {
		before := rank(earlier, 4)
		detail += ", against " + before.String() + " earlier"
		limit = min(limit, max(quickClaim, claimDrift*before.cost()))
	}
	if len(recent) < leastReports || now.cost() < limit {
		return found(OK, detail+".")
	}
	return found(Warn, "Claims have become slow. "+detail+".",
		"An old snapshot does not slow them, so look at the CPU of the database and the dispatchers, the disk and the network. "+
			"To see what Sluice's sessions wait for:",
		command("select wait_event_type, wait_event, count(*) from pg_stat_activity "+
			"where application_name like 'sluice%%' and state = 'active' group by 1, 2;"))
}

// cost is what the claim would have taken with no jobs, so that large ones under load don't look slow.
func (c claim) cost() time.Duration {
	return time.Duration(float64(c.Took) / (1 + c.Jobs/claimDoubles))
}

func (c claim) String() string {
	return fmt.Sprintf("%.1f ms for %s", c.Took.Seconds()*1000, human.Count(int64(c.Jobs+0.5), "job"))
}

// rank returns a quantile by cost: the median if nth is 2, and the lower quartile if it is 4.
func rank(claims []claim, nth int) claim {
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Compare(a.cost(), b.cost()) })
	return claims[(len(claims)-1)/nth]
}

func (f *facts) breakers() Finding {
	if len(f.outages) == 0 {
		return found(OK, "No target is down.")
	}
	advice := lines("Repair the endpoint. Deliveries resume when a probe succeeds. To see the last error, and to try again at once:",
		forEach(f.outages, func(o outage) string {
			return lines(command("sluice targets show %s", argument(o.Target)), command("sluice targets resume %s", argument(o.Target)))
		}))
	names := list(f.outages, ", ", func(o outage) string {
		return fmt.Sprintf("%s (down for %s)", quote(o.Target), human.Span(max(0, f.now.At.Sub(o.Since))))
	})
	return found(Warn, fmt.Sprintf("The breaker is open for %s: %s.", human.Count(f.now.TargetsDown, "target"), names), advice)
}
