package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/db"
)

func hangingScenario(ctx context.Context, b *bench) error {
	for _, healthy := range []struct {
		name string
		jobs int
		work time.Duration
	}{{"Answers at once", 100_000, 0}, {"Answers in 50 ms", 15_000, 50 * time.Millisecond}} {
		beside := func(name string, hanging int) trial {
			return trial{name, "", func(ctx context.Context, r *rig) (figures, error) {
				return measureBesideHanging(ctx, r, hanging, b.count(healthy.jobs), healthy.work)
			}}
		}
		r, err := b.alternate(ctx, b.runs, beside("Alone", 0), beside("Beside", b.count(500)))
		if err != nil {
			return err
		}
		b.note(healthy.name+": alone", "%.0f jobs/s", r.median("Alone", "rate"))
		b.atLeast(healthy.name+": of that rate, beside them", "%.0f%%", 100*r.ratio("Beside", "Alone", "rate"), 80)
		b.atMost(healthy.name+": dispatcher's peak memory", "%.0f MB", r.worst("Beside", "memory"), 400)
		b.note(healthy.name+": dispatcher's open files", "%.0f", r.worst("Beside", "files"))
	}
	return nil
}

// measureBesideHanging lets targets that hang take what they can of a dispatcher, and then resumes one that has never been sent a job.
func measureBesideHanging(ctx context.Context, r *rig, hanging, jobs int, work time.Duration) (figures, error) {
	e := &sluice{}
	if err := r.start(ctx, jobs, work, nil); err != nil {
		return nil, err
	}
	url, err := startSink(r)
	if err = errors.Join(err, e.open(ctx, r)); err != nil {
		return nil, err
	}
	if err := e.call(ctx, http.MethodPost, "/v1/targets/t0/pause", nil); err != nil {
		return nil, err
	}
	err = inParallel(ctx, hanging, 4, func(ctx context.Context, i int) error {
		name := fmt.Sprint("hang", i)
		// No timeout comes during the run, so the dispatcher never learns which targets hang.
		return errors.Join(e.call(ctx, http.MethodPut, "/v1/targets/"+name, fmt.Appendf(nil, `{"url": %q, "timeout": "10m"}`, url)),
			e.call(ctx, http.MethodPost, "/v1/jobs", []byte(strings.Repeat(`{"target":"`+name+`","body":`+string(appendBody(nil, 0))+"}\n", 100))))
	})
	if err = errors.Join(err, fill(ctx, e, 0, jobs, fillBatch, 2), r.settle(ctx)); err != nil {
		return nil, err
	}
	dispatchers, err := e.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := awaitHanging(ctx, r, hanging); err != nil {
		return nil, err
	}
	if err := errors.Join(e.call(ctx, http.MethodPost, "/v1/targets/t0/resume", nil), r.target.await(ctx, r.bench, jobs)); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", dispatchers[0].pid))
	if err != nil {
		return nil, err
	}
	memory, err := dispatchers[0].peakMegabytes()
	return figures{"rate": r.target.rate(0, jobs), "memory": memory, "files": float64(len(files))}, err
}

// awaitHanging returns when each of this many targets has a job claimed, and no more have been claimed for a while.
func awaitHanging(ctx context.Context, r *rig, targets int) error {
	for last, deadline := -1, clock()+stallLimit; clock() < deadline; {
		var served, claimed int
		err := r.db.QueryRow(ctx, "select count(distinct target), count(*) from sluice.queue where owner is not null").Scan(&served, &claimed)
		if err != nil || served == targets && claimed == last {
			return err
		}
		last = claimed
		if err := db.Sleep(ctx, r.duration(2*time.Second)); err != nil {
			return err
		}
	}
	return errors.New("some targets that hang never got a request")
}

// startSink starts a server that reads requests and never answers.
func startSink(r *rig) (url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn) // It ends with the dispatcher, which is stopped first.
			})
		}
	})
	r.onClose(func() error {
		defer serving.Wait()
		return listener.Close()
	})
	return "http://" + listener.Addr().String(), nil
}
