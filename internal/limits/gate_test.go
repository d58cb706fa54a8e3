package limits

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const mib = 1 << 20

var t0 = time.Unix(1_000_000, 0)

func gate(p *Pool, limit int) *Gate {
	g := p.NewGate()
	g.SetLimit(limit)
	return g
}

// fill claims bodies of this size from an endless backlog until the gate takes no more, and starts what it can.
func fill(g *Gate, now time.Time, size int) {
	for n := g.Reserve(now, 1000); n > 0; n = g.Reserve(now, 1000) {
		admitted := 0
		for admitted < n && g.Admit(size) {
			admitted++
		}
		g.Unreserve(n - admitted)
	}
	for g.Start() {
		continue
	}
}

func TestAGateOpensExactlyItsLimit(t *testing.T) {
	g := gate(NewPool(100, mib), 5)
	if fill(g, t0, 10); g.Open() != 5 || g.Held() != 5 {
		t.Fatalf("%d open and %d held, want 5 and 5", g.Open(), g.Held())
	}
	g.SetLimit(2)
	for _, want := range []int{4, 3, 2, 2} {
		g.Finish(t0, 10, time.Second, false)
		if fill(g, t0, 10); g.Open() != want {
			t.Fatalf("%d open after the limit fell to 2, want %d", g.Open(), want)
		}
	}
}

func TestOnlyAQuickTargetIsClaimedForAhead(t *testing.T) {
	for took, ahead := range map[time.Duration]bool{time.Millisecond: true, time.Second: false} {
		g := gate(NewPool(100, mib), 4)
		for range 50 {
			fill(g, t0, 10)
			g.Finish(t0, 10, took, false)
		}
		if fill(g, t0, 10); g.Open() != 4 || (g.Held() > 4) != ahead || g.Held() > 4+50 {
			t.Errorf("answers in %v: %d open and %d held", took, g.Open(), g.Held())
		}
		for g.Held() > g.Open() {
			g.Drop(10)
		}
		if n := g.Reserve(t0.Add(time.Second), 100); n != 0 {
			t.Errorf("%d jobs reserved for a target that has stopped answering", n)
		}
	}
}

func TestHangingTargetsLeaveSlotsForAnother(t *testing.T) {
	// Twenty-five targets with the default concurrency fill the common part of the default pool.
	for hanging, want := range map[int]int{25: 55, 30: 15, 50: 2, 150: 1} {
		p := NewPool(2000, mib)
		for range hanging {
			// Each has been answering, as a target usually has before it hangs.
			g := gate(p, 64)
			for fill(g, t0, 10); g.Open() > 0; {
				g.Finish(t0, 10, time.Second, false)
			}
			fill(g, t0, 10)
		}
		other := gate(p, 64)
		if fill(other, t0, 10); other.Open() < want {
			t.Errorf("beside %d hanging targets another opens %d requests, want %d or more", hanging, other.Open(), want)
		}
	}
}

func TestTargetsKnownToHangLeaveHalfTheReserve(t *testing.T) {
	p := NewPool(100, mib)
	var gates []*Gate
	for range 500 {
		g := gate(p, 64)
		g.Reserve(t0, 1)
		g.Admit(10)
		g.Start()
		g.Finish(t0, 10, 30*time.Second, true)
		gates = append(gates, g)
	}
	for _, g := range gates {
		fill(g, t0, 10)
	}
	if p.Free() != 10 {
		t.Errorf("%d slots are free, want 10", p.Free())
	}
}

func TestEvenTheSmallestPoolServes(t *testing.T) {
	g := gate(NewPool(1, 1), 64)
	for range 3 {
		if fill(g, t0, mib); g.Open() != 1 {
			t.Fatalf("%d open, want 1", g.Open())
		}
		g.Finish(t0, mib, time.Second, true)
	}
}

func TestLargeBodiesAreBoundedInBytesAndHoldUpNoOtherTarget(t *testing.T) {
	p := NewPool(2000, 20*mib)
	hanging, large, medium, small := gate(p, 1000), gate(p, 1000), gate(p, 20), gate(p, 50)
	fill(hanging, t0, mib)
	fill(medium, t0, 20<<10)
	fill(large, t0, mib)
	fill(small, t0, 1000)
	if got, want := []int{hanging.Open(), medium.Open(), large.Open(), small.Open()}, []int{16, 20, 1, 50}; !slices.Equal(got, want) {
		t.Errorf("%v open, want %v", got, want)
	}
	if n := hanging.Reserve(t0, 1000); n != 0 || !hanging.Cramped() {
		t.Errorf("%d more jobs reserved whose bodies can't fit", n)
	}
}

func TestGatesKeepThePoolsAccounts(t *testing.T) {
	type target struct {
		*Gate
		waiting, open []int
	}
	rapid.Check(t, func(t *rapid.T) {
		slots := rapid.IntRange(1, 30).Draw(t, "slots")
		p := NewPool(slots, 4*mib)
		targets := []*target{{Gate: p.NewGate()}, {Gate: p.NewGate()}, {Gate: p.NewGate()}}
		pick := func(t *rapid.T) *target { return rapid.SampledFrom(targets).Draw(t, "target") }
		now := t0
		t.Repeat(map[string]func(*rapid.T){
			"limit": func(t *rapid.T) { pick(t).SetLimit(rapid.IntRange(0, 20).Draw(t, "limit")) },
			"claim": func(t *rapid.T) {
				g := pick(t)
				n := g.Reserve(now, rapid.IntRange(0, 40).Draw(t, "most"))
				for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 100, mib / 4, mib}), 0, n).Draw(t, "sizes") {
					if !g.Admit(size) {
						break
					}
					g.waiting = append(g.waiting, size)
					n--
				}
				g.Unreserve(n)
			},
			"start": func(t *rapid.T) {
				for g := pick(t); len(g.waiting) > 0 && g.Start(); {
					g.open, g.waiting = append(g.open, g.waiting[0]), g.waiting[1:]
					if len(g.open) > g.Limit() {
						t.Fatalf("%d open, over the limit of %d", len(g.open), g.Limit())
					}
				}
			},
			"finish": func(t *rapid.T) {
				if g := pick(t); len(g.open) > 0 {
					now = now.Add(time.Millisecond)
					g.Finish(now, g.open[0], time.Millisecond, rapid.IntRange(0, 9).Draw(t, "luck") == 0)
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
				var open, held, bytes int
				for _, g := range targets {
					open, held = open+len(g.open), held+len(g.open)+len(g.waiting)
					for _, size := range slices.Concat(g.open, g.waiting) {
						bytes += weight(size)
					}
				}
				if open > p.slots.used || p.slots.used > min(slots, held) || p.jobs != held || p.bytes.used != bytes || bytes > 4*mib {
					t.Fatalf("the pool is %+v, with %d open, %d held and %d bytes", *p, open, held, bytes)
				}
			},
		})
	})
}
