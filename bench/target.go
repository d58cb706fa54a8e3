package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/db"
)

const (
	bodySize   = 512
	bodyPrefix = `{"n":"`
	bodyDigits = 9
	// stallLimit is how long a run may go without an arrival.
	stallLimit = time.Minute
)

var bodySuffix = `","pad":"` + strings.Repeat("x", bodySize-len(bodyPrefix)-bodyDigits-len(`","pad":""}`)) + `"}`

// appendBody appends the JSON body of job n.
func appendBody(to []byte, n int) []byte {
	return append(fmt.Appendf(append(to, bodyPrefix...), "%0*d", bodyDigits, n), bodySuffix...)
}

var began = time.Now()

// clock is the time since the program began.
func clock() time.Duration { return time.Since(began) }

// target is the HTTP server that every engine delivers to.
type target struct {
	url  string
	work time.Duration
	// arrivals has the clock at each job's first arrival.
	arrivals                         []atomic.Int64
	distinct, repeats, damaged, open atomic.Int64
	// gone makes it answer 410.
	gone atomic.Bool
}

func startTarget(r *rig, jobs int, work time.Duration) (*target, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &target{url: "http://" + listener.Addr().String() + "/hook", work: work, arrivals: make([]atomic.Int64, jobs)}
	server := &http.Server{Handler: t}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	r.onClose(func() error {
		err := server.Close()
		if closed := <-served; !errors.Is(closed, http.ErrServerClosed) {
			return closed
		}
		if n := t.damaged.Load(); n > 0 {
			return fmt.Errorf("%d bodies arrived damaged", n)
		}
		return err
	})
	return t, nil
}

func (t *target) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, batchPath) {
		t.serveBatch(r)
		return
	}
	var body [bodySize]byte
	if r.ContentLength != bodySize {
		t.damaged.Add(1)
	} else if _, err := io.ReadFull(r.Body, body[:]); err == nil { // Otherwise its sender was stopped.
		t.count(body[:])
	}
	if t.gone.Load() {
		w.WriteHeader(http.StatusGone)
	}
	if t.work > 0 {
		t.open.Add(1)
		defer t.open.Add(-1)
		time.Sleep(t.work)
	}
}

func (t *target) count(body []byte) {
	if len(body) != bodySize {
		t.damaged.Add(1)
		return
	}
	n, err := strconv.Atoi(string(body[len(bodyPrefix):][:bodyDigits]))
	switch {
	case err != nil || n >= len(t.arrivals) || string(body[bodySize-len(bodySuffix):]) != bodySuffix:
		t.damaged.Add(1)
	case t.arrivals[n].CompareAndSwap(0, int64(clock())):
		t.distinct.Add(1)
	default:
		t.repeats.Add(1)
	}
}

func (t *target) arrived() int { return int(t.distinct.Load()) }

// await returns when n different jobs have arrived.
func (t *target) await(ctx context.Context, b *bench, n int) error {
	seen, moved, said := t.arrived(), clock(), clock()
	for t.arrived() < n {
		if err := db.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
		if now := t.arrived(); now > seen {
			seen, moved = now, clock()
		} else if clock()-moved > stallLimit {
			return fmt.Errorf("only %d of %d jobs arrived", seen, n)
		}
		if clock()-said > 20*time.Second {
			said = clock()
			b.say("  %d of %d have arrived", seen, n)
		}
	}
	return nil
}

// rate is how many of the jobs from first up to end arrived each second.
func (t *target) rate(first, end int) float64 {
	from, to := span(t.arrivals[first:end])
	return float64(end-first) / max(to-from, time.Microsecond).Seconds()
}

// span returns the clock at the first arrival and at the last.
func span(arrivals []atomic.Int64) (first, last time.Duration) {
	for i := range arrivals {
		if at := time.Duration(arrivals[i].Load()); at != 0 {
			first, last = min(cmp.Or(first, at), at), max(last, at)
		}
	}
	return first, last
}
