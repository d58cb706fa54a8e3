package limits

import (
	"maps"
	"time"
)

// patience is how long a dispatcher must be unable to use its share before it asks for less.
const patience = 500 * time.Millisecond

// Share is one dispatcher's part in one target's ledger.
//
// The sum of the slots stays within the limit because a dispatcher stops using
// slots before it gives them up, and uses more only once its write of them is confirmed.
type Share struct {
	target string
	me     int64

	ledger  Ledger
	version int64
	// granted is the slots that are surely ours, even if a write of ours is still in doubt.
	granted int

	limit, want int
	// shortSince is when the pool began to keep us from using our share, or when want was last lowered.
	shortSince time.Time
}

// NewShare returns the share of the dispatcher me, which has no slots yet.
func NewShare(target string, me int64) *Share { return &Share{target: target, me: me, version: -1} }

// Observe takes in a version of the ledger, unless a later one is known.
func (s *Share) Observe(version int64, ledger Ledger) {
	if version > s.version {
		s.version, s.ledger = version, ledger
	}
}

// Version is that of the newest ledger known.
func (s *Share) Version() int64 { return s.version }

// Held reports whether the ledger may have an entry of ours.
func (s *Share) Held() bool { return s.granted > 0 || s.ledger[s.me] != Holding{} }

// Allow returns how many requests may be open now. limit is the target's; ceiling is the
// most that this dispatcher would use; reach is what its pool leaves room for at present.
func (s *Share) Allow(now time.Time, limit, ceiling, reach int) int {
	s.limit = limit
	fair := s.ledger.entitlement(s.target, limit, s.me, ceiling)
	switch {
	case reach >= fair || s.ledger.alone(s.me):
		s.want, s.shortSince = ceiling, time.Time{}
		return min(s.granted, fair)
	case s.shortSince.IsZero():
		s.want, s.shortSince = ceiling, now
	case now.Sub(s.shortSince) >= patience:
		// Leave to the others what we can't use, but don't follow every small change.
		if s.shortSince = now; max(reach-s.want, s.want-reach) > s.want/8 {
			s.want = reach
		}
	}
	s.want = min(s.want, ceiling)
	return min(s.granted, s.ledger.entitlement(s.target, limit, s.me, s.want))
}

// Short reports whether the last Allow found the pool too small for the share.
func (s *Share) Short() bool { return !s.shortSince.IsZero() }

// Propose returns the ledger that should follow the given version, or nil if all is as it
// should be. open must have been counted after the last Allow's answer was enforced.
func (s *Share) Propose(open int) (version int64, next Ledger) {
	free := s.limit
	for id, holding := range s.ledger {
		if id != s.me {
			free -= holding.Slots
		}
	}
	fair := s.ledger.entitlement(s.target, s.limit, s.me, s.want)
	mine := Holding{Slots: max(open, min(fair, max(s.granted, free))), Want: s.want}
	if mine == s.ledger[s.me] && mine.Slots == s.granted {
		return s.version, nil
	}
	s.granted = min(s.granted, mine.Slots)
	next = Ledger{}
	maps.Copy(next, s.ledger)
	if next[s.me] = mine; mine == (Holding{}) {
		delete(next, s.me)
	}
	return s.version, next
}

// Confirm says that a proposal was stored, as the version after the one it was made on.
func (s *Share) Confirm(version int64, ledger Ledger) {
	s.granted = ledger[s.me].Slots
	s.Observe(version+1, ledger)
}
