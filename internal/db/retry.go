package db

import (
	"context"
	"fmt"
	"log/slog"
	"time"
)

const (
	mostPatience = 5 * time.Minute
	choreTimeout = 3 * time.Second
	chorePause   = 200 * time.Millisecond
)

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

// Await calls prepare until it succeeds. It waits out a database that is away or locked,
// and fails on what waiting won't cure, such as a wrong password.
func Await(ctx context.Context, log *slog.Logger, prepare func(context.Context) error) error {
	for {
		err := prepare(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case refused(err):
			return fmt.Errorf("DATABASE_URL: %w", err)
		case !Unavailable(err) && !Contended(err):
			return err
		}
		log.Warn("waiting for the database", "error", err)
		if err := Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
