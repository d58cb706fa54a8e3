package limits

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/turns"
)

// Claimed is a job in a Line.
type Claimed interface {
	// Loaded reports whether it has all that it needs to start.
	Loaded() bool
}

// Line is one target's claimed jobs that have not started. Its keys take turns, one job
// at a time, as their limits allow. Within a key, jobs start in the order in which they were added.
type Line[J Claimed] struct {
	flow   *Flow
	keys   map[string]*keyLine[J]
	turns  turns.Queue[*keyLine[J]]
	length int
}

type keyLine[J Claimed] struct {
	turns.Place
	key  string
	jobs []J
}

// NewLine returns an empty line, which keeps flow's count of the waiting jobs.
func NewLine[J Claimed](flow *Flow) *Line[J] { return &Line[J]{flow: flow} }

// Len is the number of jobs, and of their keys.
func (l *Line[J]) Len() (jobs, keys int) { return l.length, len(l.keys) }

// Has reports whether a job of the key is waiting.
func (l *Line[J]) Has(key string) bool { return l.keys[key] != nil }

// Add puts a job that is not loaded yet behind the others of its key.
func (l *Line[J]) Add(key string, job J) {
	k := l.keys[key]
	if k == nil {
		if l.keys == nil {
			l.keys = map[string]*keyLine[J]{}
		}
		k = &keyLine[J]{key: key}
		l.keys[key] = k
		l.turns.Set(k, turns.Never)
	}
	k.jobs = append(k.jobs, job)
	l.length++
	l.flow.Claim(key)
}

// Loaded says that a job of the key has been loaded.
func (l *Line[J]) Loaded(now time.Time, key string) {
	if k := l.keys[key]; k != nil && k.Turn().Equal(turns.Never) {
		l.schedule(now, k)
	}
}

// schedule puts k behind the keys that are ready.
func (l *Line[J]) schedule(now time.Time, k *keyLine[J]) {
	switch {
	case len(k.jobs) == 0:
		l.turns.Remove(k)
		delete(l.keys, k.key)
	case !k.jobs[0].Loaded():
		l.turns.Set(k, turns.Never)
	case k.key == WholeTarget:
		l.turns.Set(k, now)
	default:
		l.turns.Set(k, later(now, l.flow.NotBefore(k.key)))
	}
}

// Next returns the loaded job whose turn is next, and the earliest time at which it may start.
func (l *Line[J]) Next() (job J, at time.Time, ok bool) {
	k, ok := l.turns.First()
	if !ok || !k.jobs[0].Loaded() {
		return job, at, false
	}
	return k.jobs[0], later(k.Turn(), l.flow.NotBefore(WholeTarget)), true
}

// Start takes out the job that Next returned.
func (l *Line[J]) Start(now time.Time) {
	k := l.pop()
	l.flow.Start(now, k.key)
	l.schedule(now, k)
}

// Skip is Start for a job that won't be sent, and so spends no token.
func (l *Line[J]) Skip(now time.Time) {
	k := l.pop()
	l.flow.Drop(k.key)
	l.schedule(now, k)
}

func (l *Line[J]) pop() *keyLine[J] {
	k, _ := l.turns.First()
	clear(k.jobs[:1])
	k.jobs = k.jobs[1:]
	l.length--
	return k
}

// Remove takes out and returns the jobs that should go.
func (l *Line[J]) Remove(now time.Time, should func(J) bool) (removed []J) {
	for _, k := range l.turns.All() {
		removed = append(removed, l.RemoveOf(now, k.key, should)...)
	}
	return removed
}

// RemoveOf is Remove for one key.
func (l *Line[J]) RemoveOf(now time.Time, key string, should func(J) bool) (removed []J) {
	k := l.keys[key]
	if k == nil {
		return nil
	}
	k.jobs = slices.DeleteFunc(k.jobs, func(job J) bool {
		if !should(job) {
			return false
		}
		removed = append(removed, job)
		l.flow.Drop(key)
		return true
	})
	if l.length -= len(removed); len(removed) > 0 {
		l.schedule(now, k)
	}
	return removed
}
