//go:build unix

package chaos

import (
	"sync"
	"time"
)

// clock gives times as the log has them. It reads the wall clock, as PostgreSQL and the programs' logs do.
type clock struct{ zero time.Time }

func (c clock) at(t time.Time) time.Duration { return t.Sub(c.zero) }

func (c clock) now() time.Duration { return c.at(time.Now()) }

// journal is a list that any goroutine may add to.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entries ...T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entries...)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries
}
