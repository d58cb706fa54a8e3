package lease

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/db"
)

const (
	// One transaction reads up to about debounceBatch jobs, and at least debounceLeast of each key.
	debounceBatch, debounceLeast = 5000, 10
	// A Debouncer remembers from one to two times memosKept of the keys that it has weighed last.
	memosKept = 10_000
)

// DebounceKey is what the jobs that replace each other have in common.
type DebounceKey struct{ Target, Key string }

// DebounceKeys is a set of them.
type DebounceKeys map[DebounceKey]struct{}

// Add passes over a job without one.
func (keys DebounceKeys) Add(key DebounceKey) {
	if key.Key != "" {
		keys[key] = struct{}{}
	}
}

// Debouncer cancels the jobs that later ones replace. It keeps sluice.debounce's memo of each key. It is safe for concurrent use.
type Debouncer struct {
	lease *Lease

	mu           sync.Mutex
	memos, older map[DebounceKey]json.RawMessage
}

// NewDebouncer returns one that remembers no key.
func NewDebouncer(l *Lease) *Debouncer {
	return &Debouncer{lease: l, memos: map[DebounceKey]json.RawMessage{}}
}

// Weigh leaves each key with one job that has not started. starting are claimed jobs of these keys.
// It returns those of them that are left, which no later job replaces while they stay under their claims.
func (d *Debouncer) Weigh(ctx context.Context, set DebounceKeys, starting []int64) (started []int64, err error) {
	keys := slices.Collect(maps.Keys(set))
	for len(keys) > 0 && err == nil {
		keys, started, err = d.weighOnce(ctx, keys, starting)
	}
	return started, err
}

// weighOnce also returns the keys that have more jobs.
func (d *Debouncer) weighOnce(ctx context.Context, keys []DebounceKey, starting []int64) (unfinished []DebounceKey, started []int64, err error) {
	var targets, names []string
	for _, key := range keys {
		targets, names = append(targets, key.Target), append(names, key.Key)
	}
	var memos []json.RawMessage
	tx := d.lease.begin(db.Mode{})
	tx.Queue("select memo, more, started from sluice.debounce($1, $2, $3::text[]::jsonb[], $4, $5, $6)",
		targets, names, d.recall(keys), max(debounceLeast, debounceBatch/len(keys)), d.lease.ID, starting,
	).Query(db.Each(func(rows pgx.Rows) error {
		var memo []byte
		var more bool
		var passed []int64
		err := rows.Scan(&memo, &more, &passed)
		if more {
			unfinished = append(unfinished, keys[len(memos)])
		}
		memos, started = append(memos, memo), append(started, passed...)
		return err
	}))
	if err := tx.Commit(ctx, d.lease.Pool); err != nil {
		return nil, nil, err
	}
	d.remember(keys, memos)
	return unfinished, started, nil
}

func (d *Debouncer) recall(keys []DebounceKey) []*string {
	d.mu.Lock()
	defer d.mu.Unlock()
	memos := make([]*string, len(keys))
	for i, key := range keys {
		memo := d.memos[key]
		if memo == nil {
			memo = d.older[key]
		}
		if memo != nil {
			memos[i] = new(string(memo))
		}
	}
	return memos
}

func (d *Debouncer) remember(keys []DebounceKey, memos []json.RawMessage) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.memos) >= memosKept {
		d.memos, d.older = map[DebounceKey]json.RawMessage{}, d.memos
	}
	for i, key := range keys {
		d.memos[key] = memos[i]
	}
}
