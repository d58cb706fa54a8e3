package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/labstack/echo/v4"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type riverJob struct {
	// Body is a string, because River's jsonb would not keep the bytes of a JSON value.
	Body string `json:"body"`
}

func (riverJob) Kind() string { return "push" }

// riverQueue enqueues through River's client, in this process.
type riverQueue struct {
	rig    *rig
	client *river.Client[pgx.Tx]
	// batched has its workers share requests.
	batched bool
}

func (q *riverQueue) open(ctx context.Context, r *rig) error {
	q.rig = r
	migrator, err := rivermigrate.New(riverpgxv5.New(r.db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	q.client, err = river.NewClient(riverpgxv5.New(r.db), &river.Config{})
	return err
}

func (q *riverQueue) enqueue(ctx context.Context, first, count int) (err error) {
	jobs := make([]river.InsertManyParams, count)
	for i := range jobs {
		jobs[i].Args = riverJob{string(appendBody(make([]byte, 0, bodySize), first+i))}
	}
	if count == 1 {
		_, err = q.client.Insert(ctx, jobs[0].Args, nil)
	} else {
		_, err = q.client.InsertManyFast(ctx, jobs)
	}
	return err
}

func (q *riverQueue) start(ctx context.Context) ([]*child, error) {
	return q.rig.spawnWorker(ctx, worker{Kind: "river", Batched: q.batched})
}

func startRiver(ctx context.Context, w *worker) error {
	push, workers := w.push, tuning("RIVER_WORKERS", 1000)
	if w.Batched {
		shared := make(batcher, batchJobs)
		go shared.run(ctx, w.Target+batchPath)
		push, workers = shared.push, tuning("RIVER_BATCH_WORKERS", 2000)
	}
	kinds := river.NewWorkers()
	river.AddWorker(kinds, river.WorkFunc(func(ctx context.Context, job *river.Job[riverJob]) error {
		return push(ctx, []byte(job.Args.Body))
	}))
	client, err := river.NewClient(riverpgxv5.New(w.db), &river.Config{
		Workers:           kinds,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
		FetchCooldown:     time.Duration(tuning("RIVER_COOLDOWN_MS", 5)) * time.Millisecond,
		FetchPollInterval: 50 * time.Millisecond,
		Logger:            w.log,
	})
	if err != nil {
		return err
	}
	return client.Start(ctx)
}

// riverAPI is River's Insert behind echo, in a process of its own. It takes the requests that Sluice's API does.
type riverAPI struct {
	riverQueue
	front sluice
}

func (a *riverAPI) open(ctx context.Context, r *rig) error {
	if err := a.riverQueue.open(ctx, r); err != nil {
		return err
	}
	servers, err := r.spawnWorker(ctx, worker{Kind: "river-api"})
	a.front = sluice{targets: 1, api: servers[0]}
	return err
}

func (a *riverAPI) enqueue(ctx context.Context, first, count int) error {
	return a.front.enqueue(ctx, first, count)
}

func startRiverAPI(_ context.Context, w *worker) error {
	client, err := river.NewClient(riverpgxv5.New(w.db), &river.Config{})
	server := echo.New()
	server.POST("/v1/jobs", func(c echo.Context) error {
		var job struct{ Body json.RawMessage }
		if err := json.NewDecoder(c.Request().Body).Decode(&job); err != nil {
			return err
		}
		result, err := client.Insert(c.Request().Context(), riverJob{string(job.Body)}, nil)
		if err != nil {
			return err
		}
		return c.JSON(http.StatusAccepted, map[string]int64{"id": result.Job.ID})
	})
	w.routes.Handle("/v1/", server)
	return err
}
