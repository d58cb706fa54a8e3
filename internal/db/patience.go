package db

import (
	"context"
	"time"
)

const mostPatience = 5 * time.Minute

// Patience is a timeout for work that is tried again and again. It starts short, so that a
// connection gone silent is soon replaced, and doubles, so that slow work gets done in the end.
type Patience struct {
	Least time.Duration
	next  time.Duration
}

// Try calls fn under the timeout.
func (p *Patience) Try(ctx context.Context, fn func(context.Context) error) error {
	timeout := max(p.next, p.Least)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := fn(ctx)
	switch {
	case err == nil:
		p.next = 0
	case ctx.Err() != nil:
		p.next = min(2*timeout, mostPatience)
	}
	return err
}

// Sleep pauses between two tries, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
