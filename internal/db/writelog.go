package db

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// failureMemory is how long a write that isn't tried again is taken to be still failing.
	failureMemory = 30 * time.Second
	// failuresInARow is how many it takes to say that a write keeps failing. A full disk takes one.
	failuresInARow = 3
)

// Failure is a write that keeps failing.
type Failure struct {
	Fault
	Since, Last time.Time
	count       int
}

// writeLog follows the writes of one pool. It keeps each kind apart, since a small one may fit on a disk where a job doesn't.
type writeLog struct {
	// troubled is set while failing has entries, so that a success costs no lock.
	troubled atomic.Bool
	mu       sync.Mutex
	failing  map[string]Failure
}

// note records how a transaction of one kind ended.
func (w *writeLog) note(kind string, err error) {
	if err == nil && !w.troubled.Load() {
		return
	}
	fault, failed := FaultOf(err)
	switch {
	case Denied(err):
		fault = Fault{"Sluice's role lacks a privilege", "Its log names the object. Give the role the grants in docs/guides/database.md."}
	case errors.Is(err, context.DeadlineExceeded):
		fault = unanswered
	case err != nil && !failed:
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(w.failing, func(k string, f Failure) bool { return now.Sub(f.Last) > failureMemory || k == kind && err == nil })
	if err != nil {
		w.failing[kind] = Failure{fault, cmp.Or(w.failing[kind].Since, now), now, w.failing[kind].count + 1}
	}
	w.troubled.Store(len(w.failing) > 0)
}

func (w *writeLog) latest() (latest *Failure) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.failing {
		stillFailing := (f.count >= failuresInARow || f.Fault == diskFull) && time.Since(f.Last) <= failureMemory
		if stillFailing && (latest == nil || f.Last.After(latest.Last)) {
			latest = &f
		}
	}
	return latest
}

// FailingWrite returns the latest failure among the pool's writes that keep failing, or nil.
func FailingWrite(ctx context.Context, pool *pgxpool.Pool) (failure *Failure, err error) {
	err = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		failure = sessionOf(conn.Conn().PgConn()).writes.latest()
		return nil
	})
	return failure, err
}
