package limits

import (
	"maps"
	"time"
)

// patience is how long a dispatcher must be unable to use its share before it asks for less.
const patience = 500 * time.Millisecond

// Demand is what a dispatcher would like of a target.
type Demand struct {
	// Limit is the target's; Ceiling is the most that this dispatcher would use; Reach is
	// what its pool leaves room for at present; Open is what it is using.
	Limit, Ceiling, Reach, Open int
	// Sole is set if only a holder may start requests.
	Sole bool
	// Pinned is set while it has jobs that the next holder could not take into
	// account, and Promised while it has jobs whose tokens the next holder would lose.
	Pinned, Promised bool
}

// Share is one dispatcher's part in one target's ledger.
//
// The sum of the slots stays within the limit because a dispatcher stops using slots before it gives
// them up, and uses more only once its write of them is confirmed. The same goes for being the holder.
type Share struct {
	target string
	me     int64

	ledger  Ledger
	version int64
	// granted and holds are what is surely ours, even if a write of ours is still in doubt.
	granted int
	holds   bool

	demand Demand
	want   int
	// shortSince is when the pool began to keep us from using our share, or when want was last lowered.
	shortSince time.Time
}

// NewShare returns the share of the dispatcher me, which has no slots yet.
func NewShare(target string, me int64) *Share { return &Share{target: target, me: me, version: -1} }

// Observe takes in a version of the ledger, unless a later one is known, and reports whether it did.
func (s *Share) Observe(version int64, ledger Ledger) (newer bool) {
	if newer = version > s.version; newer {
		s.version, s.ledger = version, ledger
	}
	return newer
}

// Version is that of the newest ledger known.
func (s *Share) Version() int64 { return s.version }

// Held reports whether the ledger may have an entry of ours.
func (s *Share) Held() bool { return s.granted > 0 || s.ledger[s.me] != Holding{} }

// Holds reports whether we are the target's holder.
func (s *Share) Holds() bool { return s.holds }

// Listed reports whether the ledger has us as the holder, which it may after we have stopped acting as that.
func (s *Share) Listed() bool { return s.ledger[s.me].Holder }

// Allow returns how many requests may be open now. Enforce that before d.Open can grow.
func (s *Share) Allow(now time.Time, d Demand) int {
	s.demand = d
	enough := min(1, d.Ceiling)
	if !d.Sole {
		enough = s.ledger.entitlement(s.target, d.Limit, s.me, d.Ceiling)
	}
	switch {
	case d.Reach >= enough || s.ledger.alone(s.me):
		s.want, s.shortSince = d.Ceiling, time.Time{}
	case s.shortSince.IsZero():
		s.want, s.shortSince = d.Ceiling, now
	case now.Sub(s.shortSince) >= patience:
		// Leave to the others what we can't use, but don't follow every small change.
		if s.shortSince = now; max(d.Reach-s.want, s.want-d.Reach) > s.want/8 {
			s.want = d.Reach
		}
	}
	if s.want = min(s.want, d.Ceiling); d.Sole && !s.holds {
		return 0
	}
	return min(s.granted, s.fair())
}

// fair is the slots that we should have.
func (s *Share) fair() int {
	d := s.demand
	if !d.Sole {
		return s.ledger.entitlement(s.target, d.Limit, s.me, s.want)
	}
	for id, holding := range s.ledger {
		if id != s.me && holding.Holder {
			return 0
		}
	}
	// A holder gives way to the first claimant only with no request open, so the target never waits for one to end.
	busy := s.Listed() && (d.Open > 0 || d.Promised)
	if s.want == 0 || !busy && s.ledger.claimants(s.target, s.me, s.want)[0].id != s.me {
		return 0
	}
	return min(d.Limit, s.want)
}

// Short reports whether the last Allow found the pool too small for the share.
func (s *Share) Short() bool { return !s.shortSince.IsZero() }

// Propose returns the ledger that should follow the given version, by the last Allow.
// That is nil if all is as it should be, unless a write is needed anyway.
func (s *Share) Propose(anyway bool) (version int64, next Ledger) {
	d, fair := s.demand, s.fair()
	free := d.Limit
	for id, holding := range s.ledger {
		if id != s.me {
			free -= holding.Slots
		}
	}
	mine := Holding{
		Slots:  max(d.Open, min(fair, max(s.granted, free))),
		Want:   s.want,
		Holder: d.Sole && (fair > 0 || d.Pinned && s.Listed()),
	}
	if mine == s.ledger[s.me] && mine.Slots == s.granted && mine.Holder == s.holds && !anyway {
		return s.version, nil
	}
	s.granted, s.holds = min(s.granted, mine.Slots), s.holds && mine.Holder
	next = Ledger{}
	maps.Copy(next, s.ledger)
	if next[s.me] = mine; mine == (Holding{}) {
		delete(next, s.me)
	}
	return s.version, next
}

// Confirm says that a proposal was stored, as the version after the one it was made on.
func (s *Share) Confirm(version int64, ledger Ledger) {
	s.granted, s.holds = ledger[s.me].Slots, ledger[s.me].Holder
	s.Observe(version+1, ledger)
}
