// Package retention deletes finished jobs once their period has passed.
//
// Dispatchers take turns of a few seconds, through the one row of sluice.retention. A turn deletes in small
// batches with rests between them, and leaves its low-water marks in that row for whoever comes next. So
// the work is the same for any number of dispatchers. Nothing but its cost depends on turns being exclusive.
package retention

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

const (
	// turnLength is the most that a turn lasts.
	turnLength = 5 * time.Second
	// turnLapse is when the others give up on a turn that has not ended.
	turnLapse = 3 * turnLength
	// idlePause is between two looks that find no work.
	idlePause = 12 * time.Second
	// staleAfter is when a turn is taken with no work in sight, to move the marks past the entries of replayed jobs.
	staleAfter = 10 * time.Minute
)

// Run is a dispatcher's part. Each turn goes by the stored periods. It uses one connection at a time, and returns when ctx ends.
func Run(ctx context.Context, pool *pgxpool.Pool, trouble *db.ErrorLog) {
	s := &sweeper{pool: pool, spacing: turnLength}
	db.Repeat(ctx, trouble, "deleting finished jobs", s.step)
}

type sweeper struct {
	pool *pgxpool.Pool
	// spacing is the least time from the start of one turn to the next, whoever takes them.
	spacing time.Duration
	pace    pace
	// checked is set once this process has searched from the start. That finds jobs whose times were edited or imported.
	checked bool
	// turn is nil between turns.
	turn *turn
}

type turn struct {
	marks
	epoch string
	ends  time.Time
	// todo has the kinds that may have expired jobs left. They get a batch each in rotation.
	todo []kind
}

// kind is the dead jobs, or the others.
type kind struct {
	dead   bool
	cutoff time.Time
	mark   *mark
}

// step does the next small piece of work, and returns the pause before the one after. One that fails can be repeated.
func (s *sweeper) step(ctx context.Context) (time.Duration, error) {
	switch {
	case s.turn == nil:
		return s.begin(ctx)
	case len(s.turn.todo) > 0:
		return s.sweep(ctx)
	}
	if err := save(ctx, s.pool, s.turn.epoch, s.turn.marks); err != nil {
		return 0, err
	}
	pause := time.Until(s.turn.ends)
	s.turn = nil
	return jittered(pause), nil
}

// jittered gives all that wait for the next turn the same chance.
func jittered(pause time.Duration) time.Duration { return max(0, pause) + rand.N(100*time.Millisecond) }

// begin takes the turn if it is free and there is work.
func (s *sweeper) begin(ctx context.Context) (time.Duration, error) {
	v, err := look(ctx, s.pool, !s.checked)
	if err != nil {
		return 0, err
	}
	s.pace.observe(v.now, v.finished)
	age := v.now.Sub(v.takenAt)
	switch {
	case v.busy && age.Abs() < turnLapse:
		return idlePause, nil
	case v.valid && !v.busy && !v.expired && !v.marks.owesLookBack(v.xmin) && age < staleAfter:
		s.checked = true
		return idlePause, nil
	case v.valid && s.checked && age < s.spacing:
		return jittered(s.spacing - age), nil
	}
	xid, taken, err := take(ctx, s.pool, v.version)
	if err != nil || !taken {
		return idlePause, err
	}

	t := &turn{epoch: v.epoch, ends: time.Now().Add(turnLength)}
	if v.valid {
		t.marks = v.marks
	}
	if !s.checked {
		t.others, t.dead = mark{}, mark{}
	}
	t.probe(v.xmin, xid, v.now)
	t.todo = []kind{{false, v.now.Add(-v.keepOthers), &t.others}, {true, v.now.Add(-v.keepDead), &t.dead}}
	s.turn, s.checked = t, true
	return 0, nil
}

// sweep deletes one batch.
func (s *sweeper) sweep(ctx context.Context) (time.Duration, error) {
	t, k, began := s.turn, s.turn.todo[0], time.Now()
	b, err := expire(ctx, s.pool, k.dead, k.mark.next, k.cutoff)
	if err != nil {
		return 0, err
	}
	k.mark.advance(b, k.cutoff, t.settled)
	t.todo = t.todo[1:]
	if b.filled {
		t.todo = append(t.todo, k)
	}
	if time.Now().After(t.ends) {
		t.todo = nil
	}
	return s.pace.rest(b.jobs, time.Since(began)), nil
}
