package lease

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
)

func minute(n int) dbtime.Time {
	return dbtime.Of(time.Unix(1e9, 0)).Add(time.Duration(n) * time.Minute)
}

// gatherer is a Backlog whose jobs wait up to an hour for a batch of ten, with its rows in memory.
type gatherer struct {
	Backlog
	t     *testing.T
	terms Terms
	rows  map[string][]Position
	last  int64
}

// eachGathering runs a test for batches that mix keys, that have one key, and that have one ordered key.
func eachGathering(t *testing.T, test func(*testing.T, *gatherer)) {
	for name, terms := range map[string]Terms{"mixed": {}, "by key": {Batch: batchOf(10)}, "ordered": {Batch: batchOf(10), Ordered: true}} {
		t.Run(name, func(t *testing.T) {
			g := &gatherer{t: t, terms: terms, rows: map[string][]Position{}}
			g.Gather(Gathering{Jobs: 10, Wait: time.Hour, ByKey: terms.Batch != nil})
			test(t, g)
		})
	}
}

// arrive adds n jobs that are due at the given minute.
func (g *gatherer) arrive(key string, n, due int) {
	a := Arrival{Lane: Lane{"t", key, 0}, Range: Range{Position{minute(due), g.last + 1}, minute(due)}, Jobs: n}
	for range n {
		g.last++
		g.rows[key] = append(g.rows[key], Position{minute(due), g.last})
	}
	slices.SortFunc(g.rows[key], Position.compare)
	g.Add(a.Lane, a.Range)
	g.Count(a)
}

// expect claims at the given minute, as a dispatcher does, until nothing more is due. It must get want jobs.
func (g *gatherer) expect(at, want int) {
	g.t.Helper()
	now, got := minute(at), 0
	for g.Due(now) {
		requests := g.Requests("t", now, min(1000, g.Gathered(now)), g.terms)
		for _, request := range requests {
			g.serve(request, now)
			got += len(request.Jobs)
			request.giveBack()
		}
		g.Drained(now)
	}
	if got != want {
		g.t.Fatalf("%d jobs were claimed at minute %d, want %d", got, at, want)
	}
}

// serve does to a request what a claim would.
func (g *gatherer) serve(request *ClaimRequest, now dbtime.Time) {
	rows := g.rows[request.Key]
	for len(rows) > 0 && !rows[0].Due.After(now) && len(request.Jobs) < request.Room {
		request.Jobs, rows = append(request.Jobs, Job{}), rows[1:]
	}
	g.rows[request.Key] = rows
	switch {
	case !request.ordered:
		for i := range request.ranges {
			r := &request.ranges[i]
			at := slices.IndexFunc(rows, r.covers)
			if r.spent = at < 0; !r.spent {
				r.First = rows[at]
			}
		}
	case len(request.Jobs) > 0:
	case len(rows) == 0:
		request.ranges = nil
	default:
		request.parked = rows[0].Due
	}
}

func TestJobsWaitUntilTheirBatchIsFull(t *testing.T) {
	eachGathering(t, func(_ *testing.T, g *gatherer) {
		g.arrive("k", 9, 0)
		g.expect(1, 0)
		g.arrive("k", 1, 2)
		g.expect(2, 10)
		g.arrive("k", 9, 3)
		g.expect(4, 0)
	})
}

func TestJobsWaitNoLongerThanTheFirstOfThemMay(t *testing.T) {
	eachGathering(t, func(t *testing.T, g *gatherer) {
		g.arrive("k", 1, 0)
		g.arrive("k", 2, 30)
		if next, ok := g.Next(); !ok || !next.Equal(minute(60)) {
			t.Errorf("the next turn is at %v", next)
		}
		g.expect(59, 0)
		g.expect(60, 3)
	})
}

func TestWhatFullBatchesLeaveKeepsItsDeadline(t *testing.T) {
	eachGathering(t, func(_ *testing.T, g *gatherer) {
		g.arrive("k", 25, 0)
		g.expect(30, 20)
		g.expect(59, 0)
		g.expect(60, 5)
	})
}

func TestJobsThatAreGivenBackDoNotWaitAgain(t *testing.T) {
	eachGathering(t, func(_ *testing.T, g *gatherer) {
		g.arrive("k", 5, 0)
		g.arrive("k", 1, 10_000) // This keeps the key, and the time of its last claim, in memory.
		g.expect(60, 5)
		g.arrive("k", 3, 0)
		g.expect(61, 3)
	})
}

func TestKeysGatherTogetherOnlyIfTheyShareBatches(t *testing.T) {
	eachGathering(t, func(_ *testing.T, g *gatherer) {
		g.arrive("a", 5, 0)
		g.arrive("b", 5, 10)
		if g.terms.Batch == nil {
			g.expect(10, 10)
			return
		}
		g.expect(10, 0)
		g.expect(60, 5)
		g.expect(70, 5)
	})
}

func TestGatheredJobsGoOnceTheyNeedNotWait(t *testing.T) {
	eachGathering(t, func(_ *testing.T, g *gatherer) {
		g.arrive("k", 3, 0)
		g.expect(1, 0)
		g.Gather(Gathering{Jobs: 10, ByKey: g.terms.Batch != nil})
		g.expect(1, 3)
	})
}

func batchOf(jobs int) func(string) int { return func(string) int { return jobs } }

func TestLookupsDoNotRestartTheWait(t *testing.T) {
	g := &gatherer{t: t, rows: map[string][]Position{}}
	g.Gather(Gathering{Jobs: 1000, Wait: time.Hour})
	for i := range lookupBatch {
		g.arrive(strconv.Itoa(i), 1, 0)
	}
	// There is no slot at the deadline, so the dispatcher only looks.
	requests := g.Lookups("t", minute(60))
	for _, request := range requests {
		g.serve(request, minute(60))
		request.giveBack()
	}
	if next, _ := g.Next(); len(requests) != lookupBatch || next.After(minute(60)) {
		t.Errorf("after %d look-ups, the next turn is %v after the jobs came", len(requests), next.Sub(minute(0)))
	}
}
