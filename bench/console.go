package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
)

//go:embed sql/day.sql
var daySQL string

// openPages are those that refresh themselves. Each is open twice, and asks as often as the console's script does.
var openPages = []string{"/", "/?period=24h", "/console/targets", "/console/targets/t0", "/console/database"}

const refreshPause = 3 * time.Second

var consolePages = []struct{ name, path string }{
	{"Overview", "/"}, {"Overview, 24 hours", "/?period=24h"}, {"Targets", "/console/targets"}, {"A target", "/console/targets/busy"},
	{"Jobs", "/console/jobs"}, {"Dead jobs", "/console/jobs?state=dead"}, {"A rare target's jobs", "/console/jobs?target=rare"},
	{"A key that no job has", "/console/jobs?key=absent"}, {"A job", "/console/jobs/{id}"}, {"Database", "/console/database"},
}

func consoleScenario(ctx context.Context, b *bench) error {
	r, err := b.alternate(ctx, 1, trial{"Sluice", "", measureConsole})
	if err != nil {
		return err
	}
	f := r["Sluice"][0]
	for _, page := range consolePages {
		b.note(page.name, "%.0f ms", f[page.name])
	}
	b.note("10 live pages: the API's CPU, of one core", "%.1f%%", f["api"])
	b.note("10 live pages: the database's CPU, of one core", "%.1f%%", f["database"])
	b.note("Drain, no console open", perSecond, f["closed"])
	b.atLeast("Drain, 10 live pages open: of that rate", "%.0f%%", 100*f["share"], 95)
	b.note("The same, worst round", "%.0f%%", 100*f["least share"])
	b.note("The same, best round", "%.0f%%", 100*f["most share"])
	return nil
}

func measureConsole(ctx context.Context, r *rig) (figures, error) {
	rounds, jobs := 2*r.runs, r.count(150_000)
	e := &sluice{env: []string{"SLUICE_RETENTION=30d"}}
	if err := r.start(ctx, (2*rounds+1)*jobs, 0, nil); err != nil {
		return nil, err
	}
	if err := e.open(ctx, r); err != nil {
		return nil, err
	}
	_, err := r.db.Exec(ctx, daySQL, r.duration(24*time.Hour))
	err = errors.Join(err, e.call(ctx, http.MethodPut, "/v1/targets/busy", fmt.Appendf(nil, `{"url": %q}`, r.target.url)),
		r.loadHistory(ctx, r.count(5_000_000), r.count(1_000_000), []byte(`{"order": 42}`)), r.settle(ctx))
	if err != nil {
		return nil, err
	}
	r.say("  loaded")
	view, err := signIn(ctx, e.api.url)
	if err != nil {
		return nil, err
	}
	var newest struct{ Items []struct{ ID string } }
	if err := ask(ctx, e, http.MethodGet, "/v1/jobs?limit=1", "", &newest); err != nil {
		return nil, err
	}

	f := figures{}
	for _, page := range consolePages {
		// The first view, so that no answer comes from the console's own cache.
		if err := db.Sleep(ctx, r.duration(2*time.Second)); err != nil {
			return nil, err
		}
		start := clock()
		if err := view(ctx, strings.Replace(page.path, "{id}", newest.Items[0].ID, 1)); err != nil {
			return nil, err
		}
		f[page.name] = 1000 * (clock() - start).Seconds()
	}

	if _, err := e.start(ctx); err != nil {
		return nil, err
	}
	if f["api"], f["database"], err = costOfPages(ctx, e, view); err != nil {
		return nil, err
	}
	// The first drain finds everything cold, and is not counted.
	if _, err := drainWatched(ctx, e, jobs, 0, view); err != nil {
		return nil, err
	}
	var closed, shares []float64
	for round := range rounds {
		var rate [2]float64
		for i := range rate {
			open := (round + i) % 2 // They take turns to go first.
			if rate[open], err = drainWatched(ctx, e, jobs, 2*open, view); err != nil {
				return nil, err
			}
		}
		closed, shares = append(closed, rate[0]), append(shares, rate[1]/rate[0])
	}
	f["closed"], f["share"], f["least share"], f["most share"] = quantile(closed, 0.5), quantile(shares, 0.5), slices.Min(shares), slices.Max(shares)
	return f, nil
}

// A viewer fetches a page of the console. headers are names and values in turn.
type viewer func(ctx context.Context, path string, headers ...string) error

func signIn(ctx context.Context, api string) (viewer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, api+"/console/sign-in", strings.NewReader("token="+token))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return func(ctx context.Context, path string, headers ...string) error {
		var page strings.Builder
		err := exchange(ctx, &page, http.MethodGet, api+path, nil, append(headers, "Cookie", cookie)...)
		if err != nil || strings.Contains(page.String(), "Sign out") {
			return err
		}
		return fmt.Errorf("%s was not shown to someone signed in", path)
	}, nil
}

// keepOpen refreshes each of openPages in this many tabs, until the function that it returns is called.
func keepOpen(ctx context.Context, tabs int, view viewer) (closeAll func() error) {
	watching, stop := context.WithCancel(ctx)
	var pages errgroup.Group
	n := tabs * len(openPages)
	for i := range n {
		pages.Go(func() error {
			for pause := refreshPause * time.Duration(i) / time.Duration(n); db.Sleep(watching, pause) == nil; pause = refreshPause {
				if err := view(ctx, openPages[i%len(openPages)], "Sluice-Refresh", "1"); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return func() error {
		stop()
		return pages.Wait()
	}
}

// costOfPages returns what ten open pages add to the API's and the database's use of a core, in percent, while no job is due.
func costOfPages(ctx context.Context, e *sluice, view viewer) (api, database float64, err error) {
	period := e.rig.duration(10 * refreshPause)
	spent := func() (api, database float64, err error) {
		ours, ourErr := cpuTime(e.api.pid)
		theirs, theirErr := cpuTime(e.rig.postgres)
		return ours.Seconds(), theirs.Seconds(), errors.Join(ourErr, theirErr)
	}
	api0, database0, err0 := spent()
	closedErr := db.Sleep(ctx, period)
	api1, database1, err1 := spent()
	closeAll := keepOpen(ctx, 2, view)
	openErr := errors.Join(db.Sleep(ctx, period), closeAll())
	api2, database2, err2 := spent()
	added := func(start, closed, open float64) float64 {
		return 100 * ((open - closed) - (closed - start)) / period.Seconds()
	}
	return added(api0, api1, api2), added(database0, database1, database2), errors.Join(err0, closedErr, err1, openErr, err2)
}

// drainWatched returns the rate at which new jobs are drained while each of openPages is open in this many tabs.
func drainWatched(ctx context.Context, e *sluice, jobs, tabs int, view viewer) (float64, error) {
	r := e.rig
	first := r.target.arrived()
	if err := errors.Join(e.call(ctx, http.MethodPost, "/v1/targets/t0/pause", nil), db.Sleep(ctx, 300*time.Millisecond),
		fill(ctx, e, first, first+jobs, fillBatch, 2)); err != nil {
		return 0, err
	}
	closeAll := keepOpen(ctx, tabs, view)
	err := errors.Join(e.call(ctx, http.MethodPost, "/v1/targets/t0/resume", nil), r.target.await(ctx, r.bench, first+jobs), closeAll())
	began, ended := span(r.target.arrivals[first : first+jobs])
	return float64(jobs) / max(ended-began, time.Microsecond).Seconds(), err
}
