package api

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/problem"
)

// budget is a number of bytes that requests share. Unlike a semaphore it keeps
// no queue, so a request that fits never waits behind a larger one.
type budget struct {
	mu   sync.Mutex
	free int
	// freed is closed and replaced when bytes come back.
	freed chan struct{}
}

func newBudget(bytes int) *budget { return &budget{free: bytes, freed: make(chan struct{})} }

// take takes n bytes once need bytes are free, need being all that the caller may still ask for.
// So whoever took last can always finish, and half-read bodies can't fill the budget between them.
// Otherwise it returns a channel that tells when to try again.
func (b *budget) take(n, need int) (taken bool, freed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if need > b.free {
		return false, b.freed
	}
	b.free -= n
	return true, nil
}

func (b *budget) give(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += n
	close(b.freed)
	b.freed = make(chan struct{})
}

// loan is one request's part of a budget.
type loan struct {
	from *budget
	// patience is how much longer the request may wait, in all.
	patience time.Duration
	bytes    int
}

// grow adds n bytes to the loan, on the terms of [budget.take].
func (l *loan) grow(ctx context.Context, n, need int) error {
	for {
		taken, freed := l.from.take(n, need)
		if taken {
			l.bytes += n
			return nil
		}
		if l.patience <= 0 {
			return problem.Busy.Errorf("the server is full of large requests; nothing was stored, so try again")
		}
		began := time.Now()
		select {
		case <-freed:
		case <-time.After(l.patience):
		case <-ctx.Done():
			return ctx.Err()
		}
		l.patience -= time.Since(began)
	}
}

func (l *loan) repay() {
	if l.bytes > 0 {
		l.from.give(l.bytes)
		l.bytes = 0
	}
}
