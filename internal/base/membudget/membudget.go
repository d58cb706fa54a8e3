// Package membudget shares a fixed amount of memory among bodies that are being read.
package membudget

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrFull means that a loan waited as long as it could.
var ErrFull = errors.New("the memory for large bodies is in use")

// Budget is a number of bytes that requests share. Unlike a semaphore it keeps
// no queue, so a request that fits never waits behind a larger one.
type Budget struct {
	mu   sync.Mutex
	free int
	// freed is closed and replaced when bytes come back.
	freed chan struct{}
}

// New returns a Budget of this size.
func New(bytes int) *Budget { return &Budget{free: bytes, freed: make(chan struct{})} }

// Free returns how many bytes are not lent.
func (b *Budget) Free() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free
}

// take takes n bytes if need bytes are free, and otherwise returns a channel that tells when to try again.
// Asking for all that a body may need means that the last to take can finish, so half-read bodies can't block each other for good.
func (b *Budget) take(n, need int) (taken bool, freed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if need > b.free {
		return false, b.freed
	}
	b.free -= n
	return true, nil
}

func (b *Budget) give(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += n
	close(b.freed)
	b.freed = make(chan struct{})
}

// Loan is one request's part of a Budget.
type Loan struct {
	From *Budget
	// Patience is how much longer the request may wait, in all.
	Patience time.Duration
	bytes    int
}

// Grow adds n bytes to the loan, once need bytes are free: all that it may still ask for.
func (l *Loan) Grow(ctx context.Context, n, need int) error {
	for {
		taken, freed := l.From.take(n, need)
		if taken {
			l.bytes += n
			return nil
		}
		if l.Patience <= 0 {
			return ErrFull
		}
		began := time.Now()
		select {
		case <-freed:
		case <-time.After(l.Patience):
		case <-ctx.Done():
			return ctx.Err()
		}
		l.Patience -= time.Since(began)
	}
}

// Repay gives all its bytes back.
func (l *Loan) Repay() {
	if l.bytes > 0 {
		l.From.give(l.bytes)
		l.bytes = 0
	}
}
