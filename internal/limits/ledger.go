package limits

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strconv"
)

// A limit is spread over fewestSeats dispatchers, so that a crash stops only a part of it, or over
// one for each slotsPerSeat. Thinner shares would mean smaller claims, and more of them at the same rows.
const fewestSeats, slotsPerSeat = 3, 64

// Ledger says how a target's concurrency is divided, by dispatcher. Each changes only its own entry.
type Ledger map[int64]Entry

// Entry is one dispatcher's entry.
type Entry struct {
	// Slots is the most requests that it may have open.
	Slots int `json:"slots"`
	// Want is how many it could use.
	Want int `json:"want"`
	// Leader is set in at most one entry, that of the dispatcher which enforces the target's Rules.
	Leader bool `json:"holder,omitempty"`
}

type claimant struct {
	id   int64
	want int
	lot  uint32
}

// claimants returns those who want slots, in an order that differs by target, so that targets spread over the fleet.
func (l Ledger) claimants(target string, me int64, want int) []claimant {
	all := make([]claimant, 0, len(l)+1)
	enter := func(id int64, want int) {
		if want > 0 {
			lot := crc32.ChecksumIEEE(strconv.AppendInt([]byte(target), id, 10))
			all = append(all, claimant{id, want, lot * 0x9e3779b1})
		}
	}
	enter(me, want)
	for id, entry := range l {
		if id != me {
			enter(id, entry.Want)
		}
	}
	slices.SortFunc(all, func(a, b claimant) int { return cmp.Or(cmp.Compare(a.lot, b.lot), cmp.Compare(a.id, b.id)) })
	return all
}

// entitlement is what is fair for me. The first claimants get a seat, and more do while those can't
// use the whole limit. It is divided evenly among them, and what one doesn't want goes to the others.
// All who see the same ledger work out the same division.
func (l Ledger) entitlement(target string, limit int, me int64, want int) int {
	if l.alone(me) {
		return min(limit, want)
	}
	seated, wanted := l.claimants(target, me, want), 0
	for i, c := range seated {
		if i >= max(fewestSeats, limit/slotsPerSeat) && wanted >= limit {
			seated = seated[:i]
			break
		}
		wanted += c.want
	}
	slices.SortStableFunc(seated, func(a, b claimant) int { return cmp.Compare(a.want, b.want) })
	for i, c := range seated {
		part := min(c.want, limit/(len(seated)-i))
		if c.id == me {
			return part
		}
		limit -= part
	}
	return 0
}

func (l Ledger) alone(me int64) bool {
	_, listed := l[me]
	return len(l) == 0 || len(l) == 1 && listed
}
