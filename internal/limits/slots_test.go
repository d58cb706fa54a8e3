package limits

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const mib = 1 << 20

var t0 = time.Unix(1_000_000, 0)

func slotsOf(p *Capacity, limit int) *Slots {
	g := p.NewSlots()
	g.SetLimit(limit)
	return g
}

func finish(s *Slots, now time.Time, size int, took time.Duration, timedOut bool) {
	s.Finish(now, took, timedOut)
	s.Drop(size)
}

// fill claims bodies of this size from an endless backlog until the target takes no more, and starts what it can.
func fill(g *Slots, now time.Time, size int) {
	for n := g.Reserve(now, 1000); n > 0; n = g.Reserve(now, 1000) {
		admitted := 0
		for admitted < n && g.Admit(now, size) {
			admitted++
		}
		g.Unreserve(n - admitted)
	}
	for g.Vacant() {
		g.Start()
	}
}

func TestSlotsOpenExactlyTheirLimit(t *testing.T) {
	g := slotsOf(NewCapacity(Size{Slots: 100, Bytes: mib}), 5)
	if fill(g, t0, 10); g.Open() != 5 || g.Claimed() != 5 {
		t.Fatalf("%d open and %d held, want 5 and 5", g.Open(), g.Claimed())
	}
	g.SetLimit(2)
	for _, want := range []int{4, 3, 2, 2} {
		finish(g, t0, 10, time.Second, false)
		if fill(g, t0, 10); g.Open() != want {
			t.Fatalf("%d open after the limit fell to 2, want %d", g.Open(), want)
		}
	}
}

func TestOnlyAQuickTargetIsClaimedForAhead(t *testing.T) {
	for took, ahead := range map[time.Duration]bool{time.Millisecond: true, time.Second: false} {
		g := slotsOf(NewCapacity(Size{Slots: 100, Bytes: mib}), 4)
		for range 50 {
			fill(g, t0, 10)
			finish(g, t0, 10, took, false)
		}
		if fill(g, t0, 10); g.Open() != 4 || (g.Claimed() > 4) != ahead || g.Claimed() > 4+50 {
			t.Errorf("answers in %v: %d open and %d held", took, g.Open(), g.Claimed())
		}
		for g.Claimed() > g.Open() {
			g.Drop(10)
		}
		if n := g.Reserve(t0.Add(time.Second), 100); n != 0 {
			t.Errorf("%d jobs reserved for a target that has stopped answering", n)
		}
	}
}

// crowd returns a capacity in which this many targets have begun to hang.
func crowd(c Size, targets, concurrency, size int) *Capacity {
	p := NewCapacity(c)
	for range targets {
		// Each was answering a while ago, as a target usually was before it hangs.
		g := slotsOf(p, concurrency)
		answerAll(g, t0.Add(-time.Minute), size)
		fill(g, t0, size)
	}
	return p
}

// answerAll fills the target, and has its requests answered.
func answerAll(g *Slots, now time.Time, size int) {
	fill(g, now, size)
	for g.Open() > 0 {
		finish(g, now, size, time.Second, false)
	}
}

var defaults = Size{Slots: 5000, Bytes: 128 * mib}

func TestATargetThatAnswersGetsItsConcurrencyBesideHundredsThatHang(t *testing.T) {
	few, _ := defaults.WithinFiles(4096)
	for name, c := range map[string]struct {
		Size
		hanging, concurrency, size int
	}{
		"50":           {defaults, 50, 64, 10},
		"150":          {defaults, 150, 64, 10},
		"500":          {defaults, 500, 64, 10},
		"unlimited":    {defaults, 500, 5000, 10},
		"few files":    {few, 500, 64, 10},
		"heavy bodies": {defaults, 500, 64, 24 << 10},
	} {
		p := crowd(c.Size, c.hanging, c.concurrency, c.size)
		for i := range 2 {
			healthy := slotsOf(p, 64)
			for range 7 {
				answerAll(healthy, t0, c.size)
			}
			if fill(healthy, t0, c.size); healthy.Open() != 64 {
				t.Errorf("%s: after seven rounds of answers, healthy target %d opens %d requests", name, i+1, healthy.Open())
			}
		}
	}
}

func TestATargetOnCreditIsClaimedForAheadUntilOthersNeedThatCredit(t *testing.T) {
	p := crowd(defaults, 500, 64, 10)
	busy := func() *Slots {
		g := slotsOf(p, 64)
		for range 500 {
			fill(g, t0, 10)
			finish(g, t0, 10, time.Millisecond, false)
		}
		return g
	}
	first := busy()
	if first.ahead(t0) == 0 {
		t.Error("it has no jobs claimed ahead")
	}
	busy()
	if third := busy(); first.ahead(t0) != 0 || third.Open() < 50 {
		t.Errorf("it keeps its slots, while a third opens %d requests", third.Open())
	}
}

func TestLongJobsGetTheirConcurrencyWithNoAnswer(t *testing.T) {
	known := NewCapacity(defaults)
	for range 500 {
		g := slotsOf(known, 64)
		for fill(g, t0, 10); g.Open() > 0; {
			finish(g, t0, 10, 30*time.Second, true)
		}
		fill(g, t0, 10)
	}
	for name, c := range map[string]struct {
		*Capacity
		want int
	}{
		"alone":                               {NewCapacity(defaults), 4000},
		"beside 60 that hang":                 {crowd(defaults, 60, 64, 10), 64},
		"beside one that takes all it can":    {crowd(defaults, 1, 5000, 10), 64},
		"beside 500 that have once timed out": {known, 1000},
	} {
		g := slotsOf(c.Capacity, c.want)
		if fill(g, t0, 10); g.Open() != c.want {
			t.Errorf("%s: %d open, want %d", name, g.Open(), c.want)
		}
	}
}

func TestACapacityFitsTheLimitOnFiles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		asked, files := rapid.IntRange(1, 20_000).Draw(t, "slots"), rapid.IntRange(256, 70_000).Draw(t, "files")
		c, idle := Size{Slots: asked}.WithinFiles(files)
		if c.Slots < min(asked, files/3) || c.Slots > asked || idle < 1 || c.Slots+idle > files-spareFiles || c.Reserve >= c.Slots {
			t.Fatalf("%+v, and %d idle", c, idle)
		}
	})
}

func TestTargetsKnownToHangLeaveHalfTheReserve(t *testing.T) {
	p := NewCapacity(Size{Slots: 100, Bytes: mib})
	var gates []*Slots
	for range 500 {
		g := slotsOf(p, 64)
		g.Reserve(t0, 1)
		g.Admit(t0, 10)
		g.Start()
		finish(g, t0, 10, 30*time.Second, true)
		gates = append(gates, g)
	}
	for _, g := range gates {
		fill(g, t0, 10)
	}
	if p.slots.used != 90 {
		t.Errorf("%d slots are in use, want 90", p.slots.used)
	}
}

func TestEvenTheSmallestCapacityServes(t *testing.T) {
	g := slotsOf(NewCapacity(Size{Slots: 1, Bytes: 1}), 64)
	for range 3 {
		if fill(g, t0, mib); g.Open() != 1 {
			t.Fatalf("%d open, want 1", g.Open())
		}
		finish(g, t0, mib, time.Second, true)
	}
}

func TestLargeBodiesAreBoundedInBytesAndHoldUpNoOtherTarget(t *testing.T) {
	p := NewCapacity(Size{Slots: 2000, Bytes: 20 * mib})
	hanging, large, medium, small := slotsOf(p, 1000), slotsOf(p, 1000), slotsOf(p, 15), slotsOf(p, 50)
	fill(hanging, t0, mib)
	fill(medium, t0, 20<<10)
	fill(large, t0, mib)
	fill(small, t0, 1000)
	if got, want := []int{hanging.Open(), medium.Open(), large.Open(), small.Open()}, []int{16, 15, 1, 50}; !slices.Equal(got, want) {
		t.Errorf("%v open, want %v", got, want)
	}
	if n := hanging.Reserve(t0, 1000); n != 0 || !hanging.Crowded() {
		t.Errorf("%d more jobs reserved whose bodies can't fit", n)
	}
}

func TestSlotsKeepTheCapacitysAccounts(t *testing.T) {
	type target struct {
		*Slots
		waiting, open []int
	}
	rapid.Check(t, func(t *rapid.T) {
		slots := rapid.IntRange(1, 30).Draw(t, "slots")
		p := NewCapacity(Size{Slots: slots, Bytes: 4 * mib})
		targets := []*target{{Slots: p.NewSlots()}, {Slots: p.NewSlots()}, {Slots: p.NewSlots()}}
		pick := func(t *rapid.T) *target { return rapid.SampledFrom(targets).Draw(t, "target") }
		now := t0
		t.Repeat(map[string]func(*rapid.T){
			"limit": func(t *rapid.T) { pick(t).SetLimit(rapid.IntRange(0, 20).Draw(t, "limit")) },
			"claim": func(t *rapid.T) {
				g := pick(t)
				n := g.Reserve(now, rapid.IntRange(0, 40).Draw(t, "most"))
				for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 100, mib / 4, mib}), 0, n).Draw(t, "sizes") {
					if !g.Admit(now, size) {
						break
					}
					g.waiting = append(g.waiting, size)
					n--
				}
				g.Unreserve(n)
			},
			"start": func(t *rapid.T) {
				for g := pick(t); len(g.waiting) > 0 && g.Vacant(); {
					g.Start()
					g.open, g.waiting = append(g.open, g.waiting[0]), g.waiting[1:]
					if len(g.open) > g.Limit() {
						t.Fatalf("%d open, over the limit of %d", len(g.open), g.Limit())
					}
				}
			},
			"finish": func(t *rapid.T) {
				if g := pick(t); len(g.open) > 0 {
					now = now.Add(time.Millisecond)
					finish(g.Slots, now, g.open[0], time.Millisecond, rapid.IntRange(0, 9).Draw(t, "luck") == 0)
					g.open = g.open[1:]
				}
			},
			"drop": func(t *rapid.T) {
				if g := pick(t); len(g.waiting) > 0 {
					g.Drop(g.waiting[0])
					g.waiting = g.waiting[1:]
				}
			},
			"": func(t *rapid.T) {
				var open, held, bytes, borrowed int
				for _, g := range targets {
					open, held = open+len(g.open), held+len(g.open)+len(g.waiting)
					borrowed += g.slots.borrowed
					for _, size := range slices.Concat(g.open, g.waiting) {
						bytes += weight(size)
					}
				}
				if open > p.slots.used || p.slots.used > min(slots, held) || p.jobs != held || p.bytes.used != bytes || bytes > 4*mib ||
					p.slots.lent != borrowed || p.slots.credit() < 0 || p.bytes.credit() < 0 {
					t.Fatalf("the capacity is %+v, with %d open, %d held and %d bytes", *p, open, held, bytes)
				}
			},
		})
	})
}
