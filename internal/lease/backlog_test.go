package lease

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/dbtime"
)

func (r Range) covers(p Position) bool { return r.First.compare(p) <= 0 && !p.Due.After(r.LastDue) }

func drawPosition(t *rapid.T) Position {
	return Position{dbtime.Of(time.UnixMilli(50 * rapid.Int64Range(1, 400).Draw(t, "due"))), rapid.Int64Range(1, 5).Draw(t, "job")}
}

func TestACursorCoversAllThatWasAddedInFewOrderedRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c cursor
		var added []Position
		for range rapid.IntRange(1, 60).Draw(t, "ranges") {
			first := drawPosition(t)
			last := first.Due.Add(rapid.SampledFrom([]time.Duration{0, 0, 0, time.Millisecond, 3 * time.Second}).Draw(t, "length"))
			c, added = c.add(Range{first, last}), append(added, first, Position{last, 99})
			for i := range len(c) - 1 {
				if c.gap(i) <= joinGap {
					t.Fatalf("ranges %d and %d of %v are not apart", i, i+1, c)
				}
			}
			for _, p := range added {
				if len(c) > maxRanges || !slices.ContainsFunc(c, func(r Range) bool { return r.covers(p) }) {
					t.Fatalf("%v is too long, or has lost %v", c, p)
				}
			}
		}
	})
}

func TestALateArrivalIsNotJoinedAcrossTheDeadEntries(t *testing.T) {
	at := func(seconds int64) Range {
		return Range{Position{dbtime.Of(time.Unix(seconds, 0)), 1}, dbtime.Of(time.Unix(seconds, 0))}
	}
	if c := cursor(nil).add(at(600)).add(at(86400)).add(at(1)); !slices.Equal(c, cursor{at(1), at(600), at(86400)}) {
		t.Errorf("got %v, want three ranges", c)
	}
}

// The model is a set of rows. Claims take from it as claim.sql and remaining.sql do, fail, or overlap an arrival.
func TestABacklogLosesNoRow(t *testing.T) {
	type row struct {
		Lane
		Position
	}
	rapid.Check(t, func(t *rapid.T) {
		var b Backlog
		var rows []row
		arrive := func(t *rapid.T) {
			lane := Lane{"t", rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "key"), rapid.Int16Range(-1, 1).Draw(t, "priority")}
			r := row{lane, drawPosition(t)}
			rows = append(rows, r)
			b.Add(lane, Range{r.Position, r.Due})
		}
		serve := func(now dbtime.Time, room int, fails bool, meanwhile func()) {
			requests := b.Requests("t", now, room, Terms{})
			c := newClaim(1, 1, requests)
			slices.SortFunc(rows, func(a, b row) int { return a.compare(b.Position) })
			at := 0
			for _, request := range requests {
				room -= request.Room
				for _, r := range request.ranges {
					in := func(x row) bool { return x.Lane == Lane{"t", request.Key, r.priority} && r.covers(x.Position) }
					rows = slices.DeleteFunc(rows, func(x row) bool {
						taken := !fails && in(x) && !x.Due.After(now) && len(request.Jobs) < request.Room
						if taken {
							request.Jobs = append(request.Jobs, Job{})
						}
						return taken
					})
					if head := slices.IndexFunc(rows, in); head >= 0 {
						c.heads[at] = rows[head].Position
					}
					at++
				}
			}
			if len(requests) > 0 && room != 0 {
				t.Fatalf("the requests' rooms are off by %d", room)
			}
			if meanwhile(); !fails {
				c.advance()
			}
			for _, request := range requests {
				request.giveBack()
			}
		}

		now := dbtime.Of(time.UnixMilli(0))
		t.Repeat(map[string]func(*rapid.T){
			"arrive": arrive,
			"claim": func(t *rapid.T) {
				now = now.Add(time.Duration(rapid.IntRange(0, 2000).Draw(t, "ms")) * time.Millisecond)
				serve(now, rapid.IntRange(1, 4).Draw(t, "room"), rapid.Bool().Draw(t, "fails"), func() { arrive(t) })
			},
		})
		for now = now.Add(time.Hour); b.Due(now); {
			serve(now, 3, false, func() {})
		}
		if len(rows) != 0 || len(b.keys) != 0 {
			t.Fatalf("the rows %v were never offered, and %d keys are left", rows, len(b.keys))
		}
	})
}
