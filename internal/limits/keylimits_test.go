package limits

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type job struct {
	key     string
	loaded  bool
	claimed time.Time
}

func (j *job) Loaded() bool { return j.loaded }

// leader is a KeyLimits and its StartQueue, in front of an endless backlog.
type leader struct {
	KeyLimits
	line *StartQueue[*job]
}

func newLeader(rules Rules) *leader {
	h := &leader{KeyLimits: KeyLimits{Rules: rules}}
	h.line = NewStartQueue[*job](&h.KeyLimits)
	return h
}

func (h *leader) add(now time.Time, key string, n int) {
	for range n {
		j := &job{key: key, claimed: now}
		h.line.Add(key, j)
		j.loaded = true
		h.line.Loaded(now, key)
	}
}

// claim takes what there is room for.
func (h *leader) claim(now time.Time, key string) {
	whole, _ := h.Room(now, WholeTarget)
	own, _ := h.Room(now, key)
	h.add(now, key, min(whole, own, 3000))
}

// start starts and finishes up to most jobs, and returns their keys.
func (h *leader) start(now time.Time, most int) (keys []string) {
	for j, at, ok := h.line.Next(); ok && !at.After(now) && len(keys) < most; j, at, ok = h.line.Next() {
		h.line.Start(now)
		h.Done(now, j.key)
		keys = append(keys, j.key)
	}
	return keys
}

// checkBound holds every span between two starts to burst + T × limit/per, in whole numbers.
func checkBound(t *rapid.T, starts []time.Time, limit int, per time.Duration, burst int) {
	depth := int64(burst) * int64(per)
	if burst == 0 {
		depth = max(int64(per), int64(20*time.Millisecond)*int64(limit))
	}
	// excess is the most by which a span that ends at this start has passed the rate, times per.
	var excess int64
	for i, at := range starts {
		if i > 0 {
			excess = max(0, excess-int64(at.Sub(starts[i-1]))*int64(limit))
		}
		if excess += int64(per); excess > depth {
			t.Fatalf("start %d, at %v, is over %d per %v with a burst of %d", i, at.Sub(t0), limit, per, burst)
		}
	}
}

func TestARateIsNeverPassedThroughHandOversAndCrashes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int{1, 3, 7, 99, 1000, 10_000}).Draw(t, "limit")
		per := rapid.SampledFrom([]time.Duration{time.Second, time.Minute, time.Hour}).Draw(t, "per")
		burst := rapid.SampledFrom([]int{0, 1, 2, 50}).Draw(t, "burst")
		key, rules := WholeTarget, Rules{Rate: NewRate(limit, per, burst)}
		if rapid.Bool().Draw(t, "per key") {
			key, rules = "k", Rules{KeyRate: rules.Rate}
		}
		h, now := newLeader(rules), t0
		var starts []time.Time
		var lastStart, promised time.Time
		handOver := func(last time.Time) {
			lastStart, h = later(lastStart, last), newLeader(rules)
			h.Succeed(lastStart)
			h.Restore(now, key, promised)
		}
		t.Repeat(map[string]func(*rapid.T){
			"claim": func(*rapid.T) {
				h.claim(now, key)
				if emptyAt, _, needed := h.Checkpoint(now, key); needed {
					promised = later(promised, emptyAt)
				}
			},
			"wait": func(t *rapid.T) {
				now = now.Add(time.Duration(rapid.Int64Range(0, 3*int64(per)/int64(limit)).Draw(t, "ns")))
				h.Sweep(now)
			},
			"rest": func(*rapid.T) { now = now.Add(per) },
			"start": func(t *rapid.T) {
				for _, j := range h.line.Remove(now, func(j *job) bool { return now.Sub(j.claimed) > LongestHandOver }) {
					h.Done(now, j.key)
				}
				for range h.start(now, rapid.IntRange(1, 300).Draw(t, "slots")) {
					starts = append(starts, now)
				}
			},
			"leave": func(*rapid.T) { handOver(h.LastStart()) },
			"crash": func(*rapid.T) { handOver(now) },
		})
		checkBound(t, starts, limit, per, burst)
	})
}

// Claims take 5 ms, and timers are up to 1 ms late.
func TestARateIsReachedUnderABacklog(t *testing.T) {
	for _, tc := range []struct {
		limit int
		per   time.Duration
	}{{1, time.Hour}, {1, time.Second}, {50, time.Second}, {99, time.Second}, {1000, time.Second}, {10_000, time.Second}} {
		rate := NewRate(tc.limit, tc.per, 0)
		for key, rules := range map[string]Rules{WholeTarget: {Rate: rate}, "k": {KeyRate: rate}} {
			h, random, started := newLeader(rules), rand.New(rand.NewPCG(1, 2)), 0
			for now := t0; now.Sub(t0) < 20*tc.per; {
				started += len(h.start(now, 1<<30))
				_, wait := h.Room(now, key)
				if _, at, ok := h.line.Next(); wait == 0 {
					h.claim(now, key)
					if !ok {
						wait = 5 * time.Millisecond
					}
				} else if ok {
					wait = min(wait, at.Sub(now))
				}
				now = now.Add(wait + time.Duration(random.Int64N(int64(time.Millisecond))))
			}
			if want := 20 * tc.limit; started*100 < want*95 {
				t.Errorf("%d per %v, key %q: %d started, of a possible %d", tc.limit, tc.per, key, started, want)
			}
		}
	}
}

func TestAHandOverCostsASlowRateOnlyTheNotice(t *testing.T) {
	rules := Rules{KeyRate: NewRate(1, time.Hour, 0)}
	old, next := newLeader(rules), newLeader(rules)
	old.claim(t0, "k")
	emptyAt, fullAt, _ := old.Checkpoint(t0, "k")
	next.Restore(t0.Add(59*time.Minute), "k", emptyAt)
	next.Succeed(t0.Add(59 * time.Minute))
	if want := t0.Add(time.Hour + LongestHandOver); !next.NotBefore("k").Equal(want) || !fullAt.Equal(want) {
		t.Errorf("the key may start at %v and is full at %v, want %v", next.NotBefore("k"), fullAt, want)
	}
	if next.NotBefore("other").After(t0) {
		t.Error("a key that has sent nothing must wait")
	}
}

// Jobs may turn out to need more batches than there were tokens for. Those are given back, and must not be paid for.
func TestACheckpointCountsOnlyTheRequestsThatCanStart(t *testing.T) {
	l := KeyLimits{Rules: Rules{Rate: NewRate(1, time.Hour, 0)}}
	for range 3 {
		l.Claim(WholeTarget)
	}
	if emptyAt, _, _ := l.Checkpoint(t0, WholeTarget); !emptyAt.Equal(t0.Add(LongestHandOver)) {
		t.Errorf("the bucket is stored as empty %v from now", emptyAt.Sub(t0))
	}
}

func TestARateRaisedJustAfterAHandOverCountsFromTheHandOver(t *testing.T) {
	slow := Rules{Rate: NewRate(1, time.Hour, 0)}
	old, next, handOver := newLeader(slow), newLeader(slow), t0.Add(time.Second)
	old.claim(t0, WholeTarget)
	emptyAt, _, _ := old.Checkpoint(t0, WholeTarget)
	next.Restore(handOver, WholeTarget, emptyAt)
	next.Rate = NewRate(1, time.Second, 0)
	if got := next.NotBefore(WholeTarget).Sub(handOver); got != time.Second {
		t.Errorf("at one a second, the next start is %v after the hand-over", got)
	}
}

func TestAHandOverAfterTheRefillKeepsTheWholeBurst(t *testing.T) {
	h := newLeader(Rules{Rate: NewRate(1, time.Hour, 1000), KeyRate: NewRate(1000, time.Hour, 100)})
	h.Succeed(t0)
	if n, _ := h.Room(t0.Add(h.Refill()), "new"); n != 100 || h.Refill() != 6*time.Minute {
		t.Errorf("after %v a key has room for %d", h.Refill(), n)
	}
}

func TestAChangedRateCountsFromTheLastStart(t *testing.T) {
	h := newLeader(Rules{Rate: NewRate(1, time.Hour, 0)})
	h.claim(t0, WholeTarget)
	h.start(t0, 1)
	for _, per := range []time.Duration{time.Second, 24 * time.Hour} {
		if h.Rate = NewRate(1, per, 0); !h.NotBefore(WholeTarget).Equal(t0.Add(per)) {
			t.Errorf("at one per %v the next start is after %v", per, h.NotBefore(WholeTarget).Sub(t0))
		}
	}
}

func TestKeysInALineTakeTurns(t *testing.T) {
	h := newLeader(Rules{})
	h.add(t0, "hog", 1000)
	h.start(t0, 5)
	h.line.Add("unloaded", &job{})
	h.add(t0, "a", 2)
	h.add(t0, WholeTarget, 1)
	if got, want := h.start(t0, 7), []string{"hog", "a", "", "hog", "a", "hog", "hog"}; !slices.Equal(got, want) {
		t.Errorf("the turns were %q, want %q", got, want)
	}
}

func TestAKeyAtItsConcurrencyWaitsUntilAJobIsDone(t *testing.T) {
	h := newLeader(Rules{KeyConcurrency: 2})
	h.claim(t0, "k")
	if n, wait := h.Room(t0, "k"); n != 0 || wait != 0 || h.Claimed() != 2 {
		t.Fatalf("with %d held there is room for %d, after %v", h.Claimed(), n, wait)
	}
	if n, _ := h.Room(t0, WholeTarget); n < 1000 {
		t.Errorf("jobs without a key have room for %d", n)
	}
	if !h.Done(t0, "k") || h.Done(t0, "k") {
		t.Error("the first job to end, and no other, should free the key")
	}
}

func TestAHoldStopsOnlyItsKeyAndNeverGetsShorter(t *testing.T) {
	h := newLeader(Rules{})
	if !h.Hold("k", t0.Add(time.Minute)) || h.Hold("k", t0.Add(time.Second)) {
		t.Error("only the first hold is longer")
	}
	h.add(t0, "k", 1)
	h.add(t0, "other", 1)
	if _, wait := h.Room(t0, "k"); wait != time.Minute || !slices.Equal(h.start(t0, 9), []string{"other"}) {
		t.Errorf("the key waits %v", wait)
	}
	h.ClearHolds()
	if n, _ := h.Room(t0, "k"); n == 0 {
		t.Error("the hold was not cleared")
	}
}

func TestIdleKeysAreForgotten(t *testing.T) {
	for rate, atOnce := range map[Rate]bool{{}: true, NewRate(1, time.Second, 5): false} {
		h := newLeader(Rules{KeyRate: rate, KeyConcurrency: 1})
		for i := range 1000 {
			h.claim(t0, fmt.Sprint(i))
		}
		h.start(t0, 1000)
		if h.Sweep(t0); (len(h.keys) == 0) != atOnce {
			t.Errorf("%d keys are remembered after their jobs", len(h.keys))
		}
		if h.Sweep(t0.Add(2 * time.Second)); len(h.keys)+len(h.line.keys) != 0 {
			t.Errorf("%d keys are remembered with full buckets", len(h.keys))
		}
	}
}
