package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/db"
)

const (
	memoryBar = 512
	mebibyte  = 1 << 20
	// floodTime is how long the clients go on starting requests.
	floodTime = 4 * time.Second
)

// flood is many clients that all send the same batch, again and again.
type flood struct {
	name string
	// job returns one job of about this many bytes. A batch has jobs of them, and fills its request.
	job  func(bytes int) string
	jobs int

	utf16, chunked bool
	// refusal is the status of a batch that breaks a rule.
	refusal int
}

// noise returns n bytes of text that doesn't compress.
func noise(n int) string {
	random := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // It never fails.
	return base64.StdEncoding.EncodeToString(random)[:n]
}

func jobWith(members string) string { return `{"target":"t0",` + members + `}` }

func jsonJob(n int) string { return jobWith(`"body":"` + noise(n) + `"`) }

func tinyMembers(n int) string { return `{` + strings.Repeat(`"a":"",`, n/7) + `"a":""}` }

var floods = []flood{
	{name: "10,000 jobs of 3 KiB", jobs: 10_000, job: jsonJob},
	{name: "32 jobs of 1 MiB", jobs: 32, job: jsonJob},
	{name: "The same, chunked", jobs: 32, job: jsonJob, chunked: true},
	// Each of these characters grows from two bytes to three, and body_text is copied once more.
	{name: "UTF-16 that grows by half", jobs: 64, utf16: true, job: func(n int) string {
		return jobWith(`"body_text":"\n` + strings.Repeat("水", n/2-32) + `"`)
	}},
	{name: "Bodies of 4 million members", jobs: 32, job: func(n int) string { return jobWith(`"body":` + tinyMembers(n)) }},
	// These requests are short, so many of them fit in the API at once.
	{name: "10,000 empty jobs", jobs: 10_000, job: func(int) string { return `{"target":"t0"}` }},
	{name: "One job of 4 million members", jobs: 1, job: tinyMembers, refusal: http.StatusUnprocessableEntity},
	{name: "One header of 32 MiB", jobs: 1, refusal: http.StatusUnprocessableEntity, job: func(n int) string {
		return jobWith(`"headers":{"a":"` + strings.Repeat("<", n) + `"}`)
	}},
}

func (f flood) batch(b *bench) (body []byte, jobs int, err error) {
	const overhead = 48
	jobs = b.count(f.jobs)
	each := min(b.count(32*mebibyte)/jobs, 32*mebibyte/f.jobs) - overhead
	body = bytes.Repeat([]byte(f.job(each)+"\n"), jobs)
	if f.utf16 {
		body, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(body)
	}
	return body, jobs, err
}

// post sends a batch, and returns the answer's status and number of receipts.
func (f flood) post(ctx context.Context, url string, body []byte) (status, receipts int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-ndjson")
	if f.chunked {
		request.ContentLength = -1
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, 0, err
	}
	defer response.Body.Close()
	var answer struct {
		Items  []struct{}
		Detail string
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	// A 503 for another reason leaves open whether the jobs were stored.
	shed := response.StatusCode == http.StatusServiceUnavailable && strings.HasPrefix(answer.Detail, "the server is full")
	if err == nil && !shed && response.StatusCode != max(f.refusal, http.StatusAccepted) {
		err = fmt.Errorf("%s: %s", response.Status, answer.Detail)
	}
	return response.StatusCode, len(answer.Items), err
}

func (f flood) run(ctx context.Context, r *rig) (figures, error) {
	s := new(sluice)
	if err := s.open(ctx, r); err != nil {
		return nil, err
	}
	body, jobs, err := f.batch(r.bench)
	if err != nil {
		return nil, err
	}

	var served, shed, promised atomic.Int64
	var delays []float64
	end := clock() + r.duration(floodTime)
	clients, running := errgroup.WithContext(ctx)
	for range max(2, r.count(200)) {
		clients.Go(func() error {
			for first := true; first || clock() < end; first = false {
				status, receipts, err := f.post(running, s.api.url+"/v1/jobs", body)
				switch {
				case err != nil:
					return err
				case status == http.StatusServiceUnavailable:
					shed.Add(1)
					_ = db.Sleep(running, min(time.Second, end-clock())) // The next post sees an ended context.
				case status == http.StatusAccepted && receipts != jobs:
					return fmt.Errorf("%d receipts for %d jobs", receipts, jobs)
				default:
					served.Add(1)
					promised.Add(int64(receipts))
				}
			}
			return nil
		})
	}
	clients.Go(func() error {
		for len(delays) == 0 || clock() < end {
			began := clock()
			if err := s.enqueue(running, 0, 1); err != nil {
				return fmt.Errorf("a small request: %w", err)
			}
			delays = append(delays, (clock()-began).Seconds()*1000)
			_ = db.Sleep(running, 10*time.Millisecond) // So does the next enqueue.
		}
		return nil
	})
	if err := clients.Wait(); err != nil {
		return nil, err
	}

	stored, err := r.number(ctx, "select count(*)::float8 from sluice.queue")
	if want := int(promised.Load()) + len(delays); err != nil || int(stored) != want || served.Load() == 0 {
		return nil, errors.Join(fmt.Errorf("%d batches were served, and %.0f of %d jobs stored", served.Load(), stored, want), err)
	}
	memory, err := s.api.peakMegabytes()
	return figures{
		"memory": memory, "served": float64(served.Load()), "shed": float64(shed.Load()),
		"small": quantile(delays, 0.5), "slowest small": quantile(delays, 1),
	}, err
}

// drainLarge measures a dispatcher that could open a request for every one of many 1 MiB bodies at once.
func drainLarge(ctx context.Context, r *rig) (figures, error) {
	var whole atomic.Int64
	// It is slow to read, so that the dispatcher holds all the bodies that it may.
	slow := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		time.Sleep(200 * time.Millisecond)
		if n, err := io.Copy(io.Discard, request.Body); err == nil && n == mebibyte {
			whole.Add(1)
		}
	}))
	defer slow.Close()
	s := new(sluice)
	if err := s.open(ctx, r); err != nil {
		return nil, err
	}
	if err := s.call(ctx, http.MethodPatch, "/v1/targets/t0", fmt.Appendf(nil, `{"url": %q, "concurrency": 2000}`, slow.URL)); err != nil {
		return nil, err
	}
	// These compress, which spares the disk and lets the dispatcher read them all the faster.
	jobs, body := r.count(3000), bytes.Repeat([]byte("x"), mebibyte)
	err := inParallel(ctx, jobs, 4, func(ctx context.Context, _ int) error {
		return s.call(ctx, http.MethodPost, "/v1/targets/t0/jobs", body)
	})
	if err != nil {
		return nil, err
	}

	dispatchers, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	for began := clock(); int(whole.Load()) < jobs; {
		if err := db.Sleep(ctx, 10*time.Millisecond); err != nil || clock()-began > 2*stallLimit {
			return nil, errors.Join(fmt.Errorf("only %d of %d bodies arrived whole", whole.Load(), jobs), err)
		}
	}
	memory, err := dispatchers[0].peakMegabytes()
	return figures{"memory": memory}, err
}

// sharing makes a trial use the database of shared, and leave its queue empty. Only its processes are new: they are what it measures.
func sharing(shared *rig, name string, run func(context.Context, *rig) (figures, error)) trial {
	return trial{name: name, run: func(ctx context.Context, r *rig) (figures, error) {
		r.url, r.db, r.target = shared.url, shared.db, shared.target
		f, err := run(ctx, r)
		if err == nil {
			_, err = r.db.Exec(ctx, "delete from sluice.queue")
		}
		return f, err
	}}
}

func overloadScenario(ctx context.Context, b *bench) (err error) {
	shared := &rig{bench: b}
	defer func() { err = errors.Join(err, shared.close()) }()
	if err := shared.start(ctx, 0, 0, nil); err != nil {
		return err
	}
	const draining = "A dispatcher draining 3,000 bodies of 1 MiB"
	var trials []trial
	for _, f := range floods {
		trials = append(trials, sharing(shared, f.name, f.run))
	}
	r, err := b.alternate(ctx, b.runs, append(trials, sharing(shared, draining, drainLarge))...)
	if err != nil {
		return err
	}
	var median, slowest float64
	for _, f := range floods {
		measure := fmt.Sprintf("%s (%.0f served, %.0f shed): API's peak", f.name, r.median(f.name, "served"), r.median(f.name, "shed"))
		b.atMost(measure, "%.0f MB", r.worst(f.name, "memory"), memoryBar)
		median, slowest = max(median, r.median(f.name, "small")), max(slowest, r.worst(f.name, "slowest small"))
	}
	b.note("Small requests meanwhile: median, in the worst flood", "%.1f ms", median)
	b.note("Small requests meanwhile: slowest", "%.0f ms", slowest)
	b.atMost(draining+": its peak", "%.0f MB", r.worst(draining, "memory"), memoryBar)
	return nil
}
