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
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

const (
	choreTimeout = 3 * time.Second
	chorePause   = 200 * time.Millisecond
)

// Repeat does a chore until ctx ends, pausing as long as the chore says. One that fails is reported, and soon tried again.
func Repeat(ctx context.Context, trouble *ErrorLog, doing string, chore func(context.Context) (time.Duration, error)) {
	patience := Patience{Least: choreTimeout}
	for pause := time.Duration(0); Sleep(ctx, pause) == nil; {
		err := patience.Try(ctx, func(ctx context.Context) (err error) {
			pause, err = chore(ctx)
			return err
		})
		if err != nil {
			trouble.Report(doing, err)
			pause = chorePause
		}
	}
}
