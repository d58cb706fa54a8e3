package cloudauth

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	fetchTimeout = 10 * time.Second
	// fetchPause is the least time between two fetches for one key.
	fetchPause = 2 * time.Second
)

// cache keeps credentials, and renews them in the background once half of their life is over.
type cache[T any] struct {
	fetch func(ctx context.Context, key string) (value T, expires time.Time, err error)
	// start runs a fetch apart from the request that needed it, which may leave while others wait.
	start func(func(context.Context))

	mu      sync.Mutex
	entries map[string]*entry[T]
	// sweepAt is the size at which the entries that have run out are dropped.
	sweepAt int
}

type entry[T any] struct {
	value T
	err   error
	// value may be used until usable. No fetch starts before renew.
	usable, renew time.Time
	// fetched is nil unless a fetch is under way, and is closed at its end.
	fetched chan struct{}
}

func newCache[T any](fetch func(context.Context, string) (T, time.Time, error), start func(func(context.Context))) *cache[T] {
	return &cache[T]{fetch: fetch, start: start, entries: map[string]*entry[T]{}}
}

// get waits only if it has nothing usable, and a fetch is under way.
func (c *cache[T]) get(ctx context.Context, key string) (value T, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	e := c.entry(key, now)
	if e.fetched == nil && !now.Before(e.renew) {
		e.fetched = make(chan struct{})
		c.start(func(ctx context.Context) { c.refresh(ctx, key, e) })
	}
	if now.Before(e.usable) {
		return e.value, nil
	}
	if fetched := e.fetched; fetched != nil {
		c.mu.Unlock()
		select {
		case <-fetched:
		case <-ctx.Done():
			err = ctx.Err()
		}
		c.mu.Lock()
	}
	if err != nil {
		return value, err
	}
	return e.value, e.err
}

func (c *cache[T]) entry(key string, now time.Time) *entry[T] {
	e := c.entries[key]
	if e == nil {
		if len(c.entries) >= c.sweepAt {
			maps.DeleteFunc(c.entries, func(_ string, e *entry[T]) bool {
				return e.fetched == nil && now.After(e.usable) && now.After(e.renew)
			})
			c.sweepAt = 2*len(c.entries) + 16
		}
		e = new(entry[T])
		c.entries[key] = e
	}
	return e
}

func (c *cache[T]) refresh(ctx context.Context, key string, e *entry[T]) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	value, expires, err := c.fetch(ctx, key)

	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	e.err, e.renew = err, now.Add(fetchPause)
	if err == nil {
		// The last tenth of its life is not used, to allow for the request's time in transit and for clocks that differ.
		life := expires.Sub(now)
		e.value, e.usable, e.renew = value, now.Add(life-life/10), now.Add(max(life/2, fetchPause))
	}
	close(e.fetched)
	e.fetched = nil
}
