package limits

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/turns"
)

// Loadable is a job in a StartQueue.
type Loadable interface {
	// Loaded reports whether it has all that it needs to start.
	Loaded() bool
}

// StartQueue is one target's claimed jobs that have not started. Its keys take turns, one job
// at a time, as their limits allow. Within a key, jobs start in the order in which they were added.
type StartQueue[J Loadable] struct {
	limits *KeyLimits
	keys   map[string]*keyQueue[J]
	turns  turns.Queue[*keyQueue[J]]
	length int
}

type keyQueue[J Loadable] struct {
	turns.Place
	key  string
	jobs []J
}

// NewStartQueue returns an empty queue, which keeps the limits' count of the waiting jobs.
func NewStartQueue[J Loadable](limits *KeyLimits) *StartQueue[J] {
	return &StartQueue[J]{limits: limits}
}

// Len is the number of jobs, and of their keys.
func (q *StartQueue[J]) Len() (jobs, keys int) { return q.length, len(q.keys) }

// Has reports whether a job of the key is waiting.
func (q *StartQueue[J]) Has(key string) bool { return q.keys[key] != nil }

// Add puts a job that is not loaded yet behind the others of its key.
func (q *StartQueue[J]) Add(key string, job J) {
	k := q.keys[key]
	if k == nil {
		if q.keys == nil {
			q.keys = map[string]*keyQueue[J]{}
		}
		k = &keyQueue[J]{key: key}
		q.keys[key] = k
		q.turns.Set(k, turns.Never)
	}
	k.jobs = append(k.jobs, job)
	q.length++
	q.limits.Claim(key)
}

// Loaded says that a job of the key has been loaded.
func (q *StartQueue[J]) Loaded(now time.Time, key string) {
	if k := q.keys[key]; k != nil && k.Turn().Equal(turns.Never) {
		q.schedule(now, k)
	}
}

// schedule puts k behind the keys that are ready.
func (q *StartQueue[J]) schedule(now time.Time, k *keyQueue[J]) {
	switch {
	case len(k.jobs) == 0:
		q.turns.Remove(k)
		delete(q.keys, k.key)
	case !k.jobs[0].Loaded():
		q.turns.Set(k, turns.Never)
	case k.key == WholeTarget:
		q.turns.Set(k, now)
	default:
		q.turns.Set(k, later(now, q.limits.NotBefore(k.key)))
	}
}

// Next returns the loaded job whose turn is next, and the earliest time at which it may start.
func (q *StartQueue[J]) Next() (job J, at time.Time, ok bool) {
	k, ok := q.turns.First()
	if !ok || !k.jobs[0].Loaded() {
		return job, at, false
	}
	return k.jobs[0], later(k.Turn(), q.limits.NotBefore(WholeTarget)), true
}

// Start takes out the job that Next returned.
func (q *StartQueue[J]) Start(now time.Time) {
	k := q.pop()
	q.limits.Start(now, k.key)
	q.schedule(now, k)
}

// Skip is Start for a job that won't be sent, and so spends no token.
func (q *StartQueue[J]) Skip(now time.Time) {
	k := q.pop()
	q.limits.Drop(k.key)
	q.schedule(now, k)
}

func (q *StartQueue[J]) pop() *keyQueue[J] {
	k, _ := q.turns.First()
	clear(k.jobs[:1])
	k.jobs = k.jobs[1:]
	q.length--
	return k
}

// Remove takes out and returns the jobs that should go.
func (q *StartQueue[J]) Remove(now time.Time, should func(J) bool) (removed []J) {
	for _, k := range q.turns.All() {
		removed = append(removed, q.RemoveOf(now, k.key, should)...)
	}
	return removed
}

// RemoveOf is Remove for one key.
func (q *StartQueue[J]) RemoveOf(now time.Time, key string, should func(J) bool) (removed []J) {
	k := q.keys[key]
	if k == nil {
		return nil
	}
	k.jobs = slices.DeleteFunc(k.jobs, func(job J) bool {
		if !should(job) {
			return false
		}
		removed = append(removed, job)
		q.limits.Drop(key)
		return true
	})
	q.length -= len(removed)
	if len(removed) > 0 {
		q.schedule(now, k)
	}
	return removed
}
