package lease

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
)

const (
	// Ranges this close are joined. The dead entries between them cost less than a second look-up.
	joinGap = 100 * time.Millisecond
	// maxRanges bounds one lane's cursor. Past it, the two closest ranges are joined.
	maxRanges = 16
)

// Lane is the jobs that leave the queue in one order.
type Lane struct {
	Target, Key string
	Priority    int16
}

// Position is a place in a lane.
type Position struct {
	Due dbtime.Time
	Job int64
}

func (p Position) compare(q Position) int {
	return cmp.Or(p.Due.Compare(q.Due), cmp.Compare(p.Job, q.Job))
}

// Range is the part of a lane from First through all that is due at LastDue.
type Range struct {
	First   Position
	LastDue dbtime.Time
}

// cursor lists, in order and apart, the ranges of a lane that may hold unowned rows.
type cursor []Range

// add returns c widened to cover r.
func (c cursor) add(r Range) cursor {
	at, _ := slices.BinarySearchFunc(c, r, func(a, b Range) int { return a.First.compare(b.First) })
	c = slices.Insert(c, at, r)
	for i := max(at-1, 0); i <= at && i+1 < len(c); {
		if c.gap(i) <= joinGap {
			c = c.join(i)
		} else {
			i++
		}
	}
	if len(c) > maxRanges {
		closest := 0
		for i := range len(c) - 1 {
			if c.gap(i) < c.gap(closest) {
				closest = i
			}
		}
		c = c.join(closest)
	}
	return c
}

// gap is the time between range i and the next.
func (c cursor) gap(i int) time.Duration { return c[i+1].First.Due.Sub(c[i].LastDue) }

// join makes one range of range i and the next.
func (c cursor) join(i int) cursor {
	if c[i+1].LastDue.After(c[i].LastDue) {
		c[i].LastDue = c[i+1].LastDue
	}
	return slices.Delete(c, i+1, i+2)
}
