//go:build unix

package chaos

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/db"
)

// patience bounds each wait for something that must happen.
const patience = 90 * time.Second

// clock gives times as the log has them. It reads the wall clock, as PostgreSQL and the programs' logs do.
type clock struct{ zero time.Time }

func newClock() clock { return clock{time.Now().Round(0)} }

func (c clock) at(t time.Time) time.Duration { return t.Sub(c.zero) }

func (c clock) now() time.Duration { return c.at(time.Now()) }

// journal is a list that any goroutine may add to.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entry T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries
}

// persist calls try until it succeeds, for as long as our patience lasts.
func persist(ctx context.Context, doing string, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: after %v: %w", doing, patience, err)
		}
		if err := db.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// await waits until cond is true.
func await(ctx context.Context, what string, cond func() bool) error {
	return persist(ctx, "waiting for "+what, func() error {
		if cond() {
			return nil
		}
		return context.DeadlineExceeded
	})
}
