package job

import (
	"context"
	_ "embed"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/db"
)

//go:embed sql/ended.sql
var endedSQL string

const (
	// LongestWait is the most that a request may wait for its job.
	LongestWait = 5 * time.Minute

	// waitPoll is the least time between two looks. A look for a crowd costs more, and so comes less often.
	waitPoll, crowdPoll = 25 * time.Millisecond, 75 * time.Millisecond
	// waitRest is how many times as long as a look took the next one waits.
	waitRest = 10
	// lookedUp is how many jobs one look asks for by id.
	lookedUp = 50
	// commitLag is how long after its finished_at an ending is expected to have committed.
	commitLag = 250 * time.Millisecond
)

// Waiters lets requests wait for their jobs to finish, with one poll for all of them.
//
// A look asks for a few of the jobs by id, in turns, which is certain. If more are awaited it also reads which jobs have just
// finished, which is quick but misses a slow commit. Only if more have finished than are awaited does it ask for them all.
type Waiters struct {
	pool    *pgxpool.Pool
	trouble *db.ErrorLog
	came    chan struct{}

	mu    sync.Mutex
	byJob map[int64]*awaited
	// turns has the jobs in the order in which to look them up. It may have some that are no longer awaited.
	turns   []*awaited
	stopped bool
}

type awaited struct {
	number   int64
	waiters  int
	finished chan struct{}
}

// NewWaiters returns Waiters on pool. Keep Run going.
func NewWaiters(pool *pgxpool.Pool, trouble *db.ErrorLog) *Waiters {
	return &Waiters{pool: pool, trouble: trouble, came: make(chan struct{}, 1), byJob: map[int64]*awaited{}}
}

// Wait returns once the job has finished or the time is over, or when Run has ended. It holds no connection meanwhile.
func (w *Waiters) Wait(ctx context.Context, by access.Caller, id string, longest time.Duration) error {
	timer := time.NewTimer(longest)
	defer timer.Stop()
	var number int64
	err := step(ctx, func(ctx context.Context) (err error) {
		number, err = locate(ctx, w.pool, by, access.Enqueue|access.Read, id)
		return err
	})
	if err != nil {
		return err
	}
	a := w.join(number)
	defer w.leave(a)
	select {
	case <-a.finished:
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil
}

func (w *Waiters) join(number int64) *awaited {
	w.mu.Lock()
	defer w.mu.Unlock()
	a := w.byJob[number]
	if a == nil {
		a = &awaited{number: number, finished: make(chan struct{})}
		w.byJob[number], w.turns = a, append(w.turns, a)
	}
	a.waiters++
	if w.stopped {
		w.release(number)
	}
	select {
	case w.came <- struct{}{}:
	default:
	}
	return a
}

func (w *Waiters) leave(a *awaited) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a.waiters--
	if a.waiters == 0 && w.byJob[a.number] == a {
		delete(w.byJob, a.number)
	}
}

// release needs the lock.
func (w *Waiters) release(numbers ...int64) {
	for _, number := range numbers {
		if a := w.byJob[number]; a != nil {
			close(a.finished)
			delete(w.byJob, number)
		}
	}
}

// Run polls while anybody waits, until ctx ends. Then it lets all go.
func (w *Waiters) Run(ctx context.Context) {
	var last time.Time
	for ctx.Err() == nil {
		some, total := w.next(lookedUp)
		if total == 0 {
			last = time.Time{}
			select {
			case <-w.came:
			case <-ctx.Done():
			}
			continue
		}
		began := time.Now()
		if err := step(ctx, func(ctx context.Context) error { return w.look(ctx, some, total, &last) }); err != nil && ctx.Err() == nil {
			w.trouble.Report("looking for awaited jobs", err)
		}
		pause := waitPoll
		if total > lookedUp/5 {
			pause = crowdPoll
		}
		_ = db.Sleep(ctx, min(max(pause, waitRest*time.Since(began)), time.Second)) // The loop's condition sees an ended ctx.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.release(slices.Collect(maps.Keys(w.byJob))...)
}

// next returns up to most awaited jobs whose turn it is, and counts all.
func (w *Waiters) next(most int) (numbers []int64, total int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for left := len(w.turns); left > 0 && len(numbers) < most; left-- {
		a := w.turns[0]
		w.turns = w.turns[1:]
		if w.byJob[a.number] == a {
			numbers, w.turns = append(numbers, a.number), append(w.turns, a)
		}
	}
	return numbers, len(w.byJob)
}

// look releases the jobs that it finds finished. last is the database's time at the previous look, and then at this one.
func (w *Waiters) look(ctx context.Context, some []int64, total int, last *time.Time) error {
	var since *time.Time
	if total > len(some) && !last.IsZero() {
		since = new(last.Add(-commitLag))
	}
	var ended, recent []int64
	err := db.Reading.QueryRow(ctx, w.pool, endedSQL, some, since, total).Scan(&ended, &recent, last)
	if err == nil && len(recent) == total {
		all, _ := w.next(total)
		err = db.Reading.QueryRow(ctx, w.pool, endedSQL, all, nil, 0).Scan(&recent, nil, nil)
	}
	if err != nil {
		return err
	}
	// A job that has just finished may have been replayed since. Its waiters get it as it stands.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release(append(ended, recent...)...)
	return nil
}
