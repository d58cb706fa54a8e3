package lease

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
)

// Gathering has due jobs wait in the queue, unclaimed, until there are enough for a batch. With the zero value none waits.
type Gathering struct {
	Jobs int
	// Wait is the longest that a job waits for others.
	Wait time.Duration
	// ByKey is set if each key gathers by itself.
	ByKey bool
}

// uncounted is the size of an arrival that may be a whole backlog, which must not wait for more.
const uncounted = math.MaxInt32

// pile is the jobs that have gathered, for one key or for a whole target. Its count comes from arrivals, so it is
// a guess. One that is too high sends a batch early, and one that is too low lets it wait for the whole time.
type pile struct {
	jobs int
	// since is set while a claim has left due jobs behind, or they have been given back. It is when they began to wait.
	since dbtime.Time
}

// deadline is when the pile goes whatever its size, if its first job is there from the given time.
func (p pile) deadline(g Gathering, first dbtime.Time) dbtime.Time {
	return p.waitingFrom(first).since.Add(g.Wait)
}

// turn is when some of the pile may be claimed.
func (p pile) turn(g Gathering, first dbtime.Time) dbtime.Time {
	if g.Wait == 0 || p.jobs >= g.Jobs {
		return first
	}
	return dbtime.Later(first, p.deadline(g, first))
}

// ready is how many of the pile may be claimed once its turn has come: full batches until the deadline, and then all.
func (p pile) ready(g Gathering, first, now dbtime.Time) int {
	if g.Wait == 0 || !p.deadline(g, first).After(now) {
		return math.MaxInt32
	}
	return p.jobs / g.Jobs * g.Jobs
}

// waitingFrom returns the pile with a job that has waited from the given time. What a claim leaves of it keeps that deadline.
func (p pile) waitingFrom(first dbtime.Time) pile {
	if p.since.IsZero() || first.Before(p.since) {
		p.since = first
	}
	return p
}

func (p pile) less(jobs int) pile { return pile{max(0, p.jobs-jobs), p.since} }

// Gather sets how the backlog's jobs gather.
func (b *Backlog) Gather(g Gathering) {
	before := b.byKey
	b.whole, b.byKey = g, Gathering{}
	if g.ByKey {
		b.whole, b.byKey = Gathering{}, g
	}
	if b.byKey != before {
		for _, k := range b.keys {
			b.schedule(k)
		}
	}
}

// Count adds to the piles the jobs of an arrival that has just been added.
func (b *Backlog) Count(a Arrival) {
	k := b.keys[a.Key]
	b.pile.jobs += a.Jobs
	k.pile.jobs += a.Jobs
	if !a.First.Due.After(k.served) {
		// They were given back. To count from the key's last claim would make them wait all over again.
		b.pile, k.pile = b.pile.waitingFrom(a.First.Due), k.pile.waitingFrom(a.First.Due)
	}
	if b.byKey.Wait > 0 {
		b.schedule(k)
	}
}

// keepDeadline is called before keys take their turns, which would otherwise make their jobs wait all over again.
func (b *Backlog) keepDeadline() {
	if first, ok := b.firstTurn(); ok {
		b.pile = b.pile.waitingFrom(first)
	}
}

// Gathered is the most jobs to claim from a backlog that is Due.
func (b *Backlog) Gathered(now dbtime.Time) int {
	first, _ := b.firstTurn()
	return b.pile.ready(b.whole, first, now)
}

// Drained reports whether the claims that went by the given time have left no key with due jobs. Call it after them: it starts a new pile.
func (b *Backlog) Drained(now dbtime.Time) bool {
	if b.keyIsDue(now) {
		return false
	}
	b.pile = pile{}
	return true
}
