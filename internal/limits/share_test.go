package limits

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// fleet is dispatchers around one stored ledger, which takes a write only on top of its newest version.
type fleet struct {
	limit   int
	sole    bool
	members []*member
	version int64
	ledger  Ledger
	now     time.Time
}

type member struct {
	*Share
	ceiling, reach, allowed, open int
}

func newFleet(target string, limit, size int) *fleet {
	f := &fleet{limit: limit, now: t0}
	for id := range size {
		f.members = append(f.members, &member{Share: NewShare(target, int64(1000+id)), ceiling: limit, reach: limit})
	}
	return f
}

func (f *fleet) store(version int64, ledger Ledger) bool {
	if ledger == nil || version != f.version {
		return false
	}
	f.version, f.ledger = version+1, ledger
	return true
}

func (f *fleet) propose(m *member) (int64, Ledger) {
	f.allow(m)
	return m.Propose(false)
}

func (f *fleet) allow(m *member) {
	m.allowed = m.Allow(f.now, Demand{Limit: f.limit, Ceiling: m.ceiling, Attainable: m.reach, Open: m.open, NeedsLeader: f.sole, Pinned: m.open > 0})
}

// settle lets all take turns until none has anything to write, and returns what each may open.
func (f *fleet) settle() (allowed []int, ok bool) {
	for quiet, rounds := 0, 0; quiet < 3; rounds++ {
		if rounds > 100 {
			return nil, false
		}
		quiet++
		f.now = f.now.Add(patience)
		for _, m := range f.members {
			m.Observe(f.version, f.ledger)
			if version, next := f.propose(m); f.store(version, next) {
				m.Confirm(version, next)
				quiet = 0
			}
		}
	}
	for _, m := range f.members {
		allowed = append(allowed, m.allowed)
	}
	return allowed, true
}

func (f *fleet) expect(t *testing.T, want ...int) {
	t.Helper()
	if got, ok := f.settle(); !slices.Equal(got, want) {
		t.Fatalf("the shares are %v (at rest: %v), want %v", got, ok, want)
	}
}

func TestSharesShrinkBeforeOthersGrow(t *testing.T) {
	f := newFleet("t", 10, 2)
	old, newcomer := f.members[0], f.members[1]
	newcomer.ceiling = 0
	f.expect(t, 10, 0)

	old.open, newcomer.ceiling = 10, 10
	f.expect(t, 5, 0)
	old.open = 7
	f.expect(t, 5, 3)
	old.open = 5
	f.expect(t, 5, 5)

	old.ceiling, old.open = 0, 0
	f.expect(t, 0, 10)
	if old.InLedger() || len(f.ledger) != 1 {
		t.Errorf("a dispatcher with no demand is still in the ledger %v", f.ledger)
	}
}

func TestAChangedLimitIsFollowed(t *testing.T) {
	f := newFleet("t", 10, 2)
	f.expect(t, 5, 5)
	f.limit = 4
	f.expect(t, 2, 2)
	f.limit = 20
	f.expect(t, 10, 10)
}

func TestAFullDispatcherLeavesItsShareToOthers(t *testing.T) {
	f := newFleet("t", 100, 2)
	f.expect(t, 50, 50)
	f.members[0].reach = 8
	f.expect(t, 8, 92)
	f.members[0].reach = 100
	f.expect(t, 50, 50)
}

func TestALimitIsNotSpreadThinlyOverALargeFleet(t *testing.T) {
	for _, tc := range []struct {
		limit, ceiling int
		want           []int
	}{
		{60, 60, []int{20, 20, 20}},
		{256, 256, []int{64, 64, 64, 64}},
		{60, 12, []int{12, 12, 12, 12, 12}},
		{2048, 2048, slices.Repeat([]int{128}, 16)},
	} {
		f := newFleet("t", tc.limit, 16)
		for _, m := range f.members {
			m.ceiling = tc.ceiling
		}
		allowed, _ := f.settle()
		if got := slices.DeleteFunc(allowed, func(n int) bool { return n == 0 }); !slices.Equal(got, tc.want) {
			t.Errorf("%d slots, at most %d each: the shares are %v, want %v", tc.limit, tc.ceiling, got, tc.want)
		}
	}
}

func TestAHolderGivesWayOnlyWithNoRequestOpen(t *testing.T) {
	f := newFleet("t", 10, 2)
	f.sole = true
	allowed, _ := f.settle()
	at := slices.Index(allowed, 10)
	first, second := f.members[at], f.members[1-at]
	expect := func(ofFirst, ofSecond int) {
		t.Helper()
		if f.settle(); first.allowed != ofFirst || second.allowed != ofSecond {
			t.Fatalf("the shares are %d and %d, want %d and %d", first.allowed, second.allowed, ofFirst, ofSecond)
		}
	}
	expect(10, 0)
	first.ceiling, first.open = 0, 1
	expect(0, 0)
	first.open = 0
	expect(0, 10)
	first.ceiling, second.open = 10, 1
	expect(0, 10)
	second.open = 0
	expect(10, 0)
	first.reach = 0
	expect(0, 10)
}

func TestAHolderKeepsATargetForTheJobsThatItHasPromised(t *testing.T) {
	for me := range int64(2) {
		s, demand := NewShare("t", me), Demand{Limit: 1, Ceiling: 1, Attainable: 1, NeedsLeader: true, Checkpointed: true}
		s.Confirm(0, Ledger{me: {1, 1, true}, 1 - me: {Want: 1}})
		if s.Allow(t0, demand) != 1 {
			t.Errorf("dispatcher %d gave way", me)
		}
	}
}

func TestHoldersSpreadOverTheFleet(t *testing.T) {
	holders := make([]int, 3)
	for i := range 300 {
		f := newFleet(fmt.Sprint("target-", i), 8, 3)
		f.sole = true
		allowed, _ := f.settle()
		holders[slices.Index(allowed, 8)]++
	}
	if slices.Min(holders) < 60 {
		t.Errorf("the dispatchers hold %v of 300 targets", holders)
	}
}

func TestTargetsWithOneSlotSpreadOverTheFleet(t *testing.T) {
	holders := make([]int, 3)
	for i := range 300 {
		allowed, _ := newFleet(fmt.Sprint("target-", i), 1, 3).settle()
		holders[slices.Index(allowed, 1)]++
	}
	if slices.Min(holders) < 60 {
		t.Errorf("the dispatchers hold %v of 300 targets", holders)
	}
}

// Reads are stale, writes race, and a write whose answer is lost may land at any later time.
func TestSharesNeverPassTheLimitAndEndFullyUsed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFleet("t", rapid.IntRange(1, 12).Draw(t, "limit"), rapid.IntRange(1, 6).Draw(t, "dispatchers"))
		f.sole = rapid.Bool().Draw(t, "sole")
		pick := func(t *rapid.T) *member { return rapid.SampledFrom(f.members).Draw(t, "dispatcher") }
		var inDoubt []func()
		t.Repeat(map[string]func(*rapid.T){
			"read": func(t *rapid.T) { pick(t).Observe(f.version, f.ledger) },
			"demand": func(t *rapid.T) {
				m := pick(t)
				m.ceiling, m.reach = rapid.IntRange(0, f.limit).Draw(t, "ceiling"), rapid.IntRange(0, f.limit).Draw(t, "reach")
				f.now = f.now.Add(patience / 2)
			},
			"write": func(t *rapid.T) {
				m := pick(t)
				if version, next := f.propose(m); f.store(version, next) {
					m.Confirm(version, next)
					f.allow(m)
				}
			},
			"lose an answer": func(t *rapid.T) {
				version, next := f.propose(pick(t))
				inDoubt = append(inDoubt, func() { f.store(version, next) })
			},
			"land late": func(t *rapid.T) {
				if len(inDoubt) > 0 {
					rapid.SampledFrom(inDoubt).Draw(t, "write")()
				}
			},
			"start": func(t *rapid.T) {
				m := pick(t)
				m.open = max(m.open, m.allowed)
			},
			"finish": func(t *rapid.T) {
				m := pick(t)
				m.open = rapid.IntRange(0, m.open).Draw(t, "left")
			},
			"": func(t *rapid.T) {
				usable, active := 0, 0
				for _, m := range f.members {
					usable += max(m.open, m.allowed)
					active += min(1, max(m.open, m.allowed))
				}
				if f.sole && active > 1 {
					t.Fatalf("%d dispatchers deliver to a target that has a leader", active)
				}
				if usable > f.limit {
					t.Fatalf("%d requests may be open, over the limit of %d", usable, f.limit)
				}
			},
		})

		possible := 0
		for _, m := range f.members {
			m.open = 0
			possible += min(m.ceiling, m.reach)
		}
		allowed, ok := f.settle()
		used := 0
		for i, slots := range allowed {
			used += min(slots, f.members[i].reach)
		}
		if f.sole {
			possible = min(possible, max(1, used))
		}
		// An eighth of a want may go unused, so that small changes cost no write.
		if want := min(possible, f.limit); !ok || used < want-f.limit/8 {
			t.Fatalf("the shares %v (at rest: %v) use %d of a possible %d", allowed, ok, used, want)
		}
	})
}
