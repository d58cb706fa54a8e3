package main

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/db"
)

// step is one way to write the usual PostgreSQL queue.
type step struct {
	name      string
	locking   string
	isolation string
	index     string
}

const (
	fullIndexes  = "create index on jobs (queue, state); create index on jobs (created_at)"
	partialIndex = "create index on jobs (queue, priority, created_at) where state = 'waiting'"
)

// ladder goes from the first queue that one might write to the best that the textbooks have.
var ladder = []step{
	{"FOR UPDATE", "for update", "repeatable read", fullIndexes},
	{"+ SKIP LOCKED", "for update skip locked", "repeatable read", fullIndexes},
	{"+ READ COMMITTED", "for update skip locked", "read committed", fullIndexes},
	{"+ partial, ordered index", "for update skip locked", "read committed", partialIndex},
}

const textbookClaimers, textbookBatch = 8, 32

// textbook is the queue at one step of the ladder.
type textbook struct {
	step int
	rig  *rig
}

func bestTextbook() *textbook { return &textbook{step: len(ladder) - 1} }

func (q *textbook) open(ctx context.Context, r *rig) error {
	q.rig = r
	_, err := r.db.Exec(ctx, `
		create table jobs (
			id         bigint generated always as identity primary key,
			queue      text not null default 'default',
			state      text not null default 'waiting',
			priority   integer not null default 0,
			created_at timestamptz not null default clock_timestamp(),
			body       bytea not null
		);`+ladder[q.step].index)
	return err
}

func (q *textbook) enqueue(ctx context.Context, first, count int) error {
	bodies := make([][]byte, count)
	for i := range bodies {
		bodies[i] = appendBody(nil, first+i)
	}
	_, err := q.rig.db.Exec(ctx, "insert into jobs (body) select unnest($1::bytea[])", bodies)
	return err
}

func (q *textbook) start(ctx context.Context) ([]*child, error) {
	return q.rig.spawnWorker(ctx, worker{Kind: "textbook", Step: q.step})
}

func startTextbook(ctx context.Context, w *worker) error { //nolint:unparam // The signature of workers.
	for range textbookClaimers {
		go func() {
			for ctx.Err() == nil {
				err := w.textbookRound(ctx)
				// A claim that another aborted is simply made again.
				if server, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || server.Code != "40001") {
					w.log.Error("a round failed", "error", err)
				}
			}
		}()
	}
	return nil
}

// textbookRound claims a batch, commits, makes its requests at once, and deletes it.
func (w *worker) textbookRound(ctx context.Context) error {
	type job struct {
		ID   int64
		Body []byte
	}
	var jobs []job
	s, began := ladder[w.Step], time.Now()
	claim := new(pgx.Batch)
	claim.Queue("begin isolation level " + s.isolation)
	claim.Queue(`
		with next as materialized (
			select id from jobs where queue = 'default' and state = 'waiting' order by priority, created_at limit $1 `+s.locking+`)
		update jobs set state = 'running' where id = any (array(select id from next)) returning id, body`, textbookBatch,
	).Query(func(rows pgx.Rows) (err error) {
		jobs, err = pgx.CollectRows(rows, pgx.RowToStructByPos[job])
		return err
	})
	claim.Queue("commit")
	err := w.db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		err := conn.SendBatch(ctx, claim).Close()
		if err != nil {
			_, _ = conn.Exec(ctx, "rollback") // If this fails, the pool drops the connection.
		}
		return err
	})
	if err != nil {
		return err
	}
	metrics.Claim.Observe(time.Since(began).Seconds())
	if len(jobs) == 0 {
		return db.Sleep(ctx, 50*time.Millisecond)
	}

	ids := make([]int64, len(jobs))
	err = inParallel(ctx, len(jobs), len(jobs), func(ctx context.Context, i int) error {
		ids[i] = jobs[i].ID
		return w.push(ctx, jobs[i].Body)
	})
	if err == nil {
		_, err = w.db.Exec(ctx, "delete from jobs where id = any ($1)", ids)
	}
	return err
}
