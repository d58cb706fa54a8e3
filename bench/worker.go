package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/internal/base/metrics"
)

// workerVariable holds a worker's JSON. With it set, this program is that worker.
const workerVariable = "BENCH_WORKER"

// worker is the other side of a peer: a process of its own, as Sluice's dispatcher is.
type worker struct {
	Kind   string
	Target string
	// Jobs is how many requests the direct worker makes, and Step the textbook queue's step on the ladder.
	Jobs, Step int
	Batched    bool

	db     *pgxpool.Pool
	routes *http.ServeMux
	log    *slog.Logger
}

// workers start work in the background, and return.
var workers = map[string]func(context.Context, *worker) error{
	"direct":    startDirect,
	"river":     startRiver,
	"river-api": startRiverAPI,
	"dbos":      startDBOS,
	"textbook":  startTextbook,
}

func (r *rig) spawnWorker(ctx context.Context, w worker) ([]*child, error) {
	w.Target = r.target.url
	config, err := json.Marshal(w)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c, err := r.spawn(ctx, self, workerVariable+"="+string(config))
	return []*child{c}, err
}

func runWorker(ctx context.Context, config string) (err error) {
	w := &worker{routes: http.NewServeMux(), log: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
	if err := json.Unmarshal([]byte(config), w); err != nil {
		return err
	}
	if w.db, err = connect(ctx, os.Getenv("DATABASE_URL"), int32(tuning("CONNECTIONS", 16))); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	w.log.Info("listening", "address", listener.Addr().String())
	w.routes.Handle("/metrics", promhttp.Handler())
	if err := workers[w.Kind](ctx, w); err != nil {
		return fmt.Errorf("%s: %w", w.Kind, err)
	}
	w.log.Info("ready")
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	return http.Serve(listener, w.routes)
}

// tuning returns BENCH_<name> if that is set, so that other settings for a peer can be tried.
func tuning(name string, best int) int {
	if n, err := strconv.Atoi(os.Getenv("BENCH_" + name)); err == nil {
		return n
	}
	return best
}

// push is the request that every peer makes.
func (w *worker) push(ctx context.Context, body []byte) error {
	return send(ctx, http.MethodPost, w.Target, body)
}

// claimTimer times River's claim, which is one statement, into the histogram that Sluice uses for its own.
type claimTimer struct{}

type claimStart struct{}

func (claimTimer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if strings.HasPrefix(query.SQL, "-- name: JobGetAvailable ") {
		return context.WithValue(ctx, claimStart{}, time.Now())
	}
	return ctx
}

func (claimTimer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	if start, timed := ctx.Value(claimStart{}).(time.Time); timed {
		metrics.Claim.Observe(time.Since(start).Seconds())
	}
}
