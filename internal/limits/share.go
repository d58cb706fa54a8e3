package limits

import (
	"maps"
	"time"
)

// patience is how long a dispatcher must be unable to use its share before it asks for less.
const patience = 500 * time.Millisecond

// Demand is what a dispatcher would like of a target.
type Demand struct {
	// Limit is the target's; Ceiling is the most that this dispatcher would use; Attainable is
	// what its capacity leaves room for at present; Open is what it is using.
	Limit, Ceiling, Attainable, Open int
	// NeedsLeader is set if only a leader may start requests.
	NeedsLeader bool
	// Pinned is set while it has jobs that the next leader could not take into
	// account, and Checkpointed while it has jobs whose tokens the next leader would lose.
	Pinned, Checkpointed bool
}

// Share is one dispatcher's part in one target's ledger.
//
// The sum of the slots stays within the limit because a dispatcher stops using slots before it gives
// them up, and uses more only once its write of them is confirmed. The same goes for being the leader.
type Share struct {
	target string
	me     int64

	ledger  Ledger
	version int64
	// granted and leads are what is surely ours, even if a write of ours is still in doubt.
	granted int
	leads   bool

	demand Demand
	want   int
	// unusableSince is when our capacity began to keep us from using our share, or when want was last lowered.
	unusableSince time.Time
}

// NewShare returns the share of the dispatcher me, which has no slots yet.
func NewShare(target string, me int64) *Share { return &Share{target: target, me: me, version: -1} }

// Observe takes in a version of the ledger, unless a later one is known, and reports whether it did.
func (s *Share) Observe(version int64, ledger Ledger) (newer bool) {
	newer = version > s.version
	if newer {
		s.version, s.ledger = version, ledger
	}
	return newer
}

// Version is that of the newest ledger known.
func (s *Share) Version() int64 { return s.version }

// InLedger reports whether the ledger may have an entry of ours.
func (s *Share) InLedger() bool { return s.granted > 0 || s.ledger[s.me] != Entry{} }

// Leads reports whether we are the target's leader.
func (s *Share) Leads() bool { return s.leads }

// ListedAsLeader reports whether the ledger has us as the leader, which it may after we have stopped acting as that.
func (s *Share) ListedAsLeader() bool { return s.ledger[s.me].Leader }

// Allow returns how many requests may be open now. Enforce that before d.Open can grow.
func (s *Share) Allow(now time.Time, d Demand) int {
	s.demand = d
	enough := min(1, d.Ceiling)
	if !d.NeedsLeader {
		enough = s.ledger.entitlement(s.target, d.Limit, s.me, d.Ceiling)
	}
	switch {
	case d.Attainable >= enough || s.ledger.alone(s.me):
		s.want, s.unusableSince = d.Ceiling, time.Time{}
	case s.unusableSince.IsZero():
		s.want, s.unusableSince = d.Ceiling, now
	case now.Sub(s.unusableSince) >= patience:
		// Leave to the others what we can't use, but don't follow every small change.
		s.unusableSince = now
		if max(d.Attainable-s.want, s.want-d.Attainable) > s.want/8 {
			s.want = d.Attainable
		}
	}
	s.want = min(s.want, d.Ceiling)
	if d.NeedsLeader && !s.leads {
		return 0
	}
	return min(s.granted, s.fair())
}

// fair is the slots that we should have.
func (s *Share) fair() int {
	d := s.demand
	if !d.NeedsLeader {
		return s.ledger.entitlement(s.target, d.Limit, s.me, s.want)
	}
	for id, entry := range s.ledger {
		if id != s.me && entry.Leader {
			return 0
		}
	}
	// A leader gives way to the first claimant only with no request open, so the target never waits for one to end.
	busy := s.ListedAsLeader() && (d.Open > 0 || d.Checkpointed)
	if s.want == 0 || !busy && s.ledger.claimants(s.target, s.me, s.want)[0].id != s.me {
		return 0
	}
	return min(d.Limit, s.want)
}

// Unusable reports whether the last Allow found our capacity too small for the share.
func (s *Share) Unusable() bool { return !s.unusableSince.IsZero() }

// Propose returns the ledger that should follow the given version, by the last Allow.
// That is nil if all is as it should be, unless a write is needed anyway.
func (s *Share) Propose(anyway bool) (version int64, next Ledger) {
	d, fair := s.demand, s.fair()
	free := d.Limit
	for id, entry := range s.ledger {
		if id != s.me {
			free -= entry.Slots
		}
	}
	mine := Entry{
		Slots:  max(d.Open, min(fair, max(s.granted, free))),
		Want:   s.want,
		Leader: d.NeedsLeader && (fair > 0 || d.Pinned && s.ListedAsLeader()),
	}
	if mine == s.ledger[s.me] && mine.Slots == s.granted && mine.Leader == s.leads && !anyway {
		return s.version, nil
	}
	s.granted, s.leads = min(s.granted, mine.Slots), s.leads && mine.Leader
	next = Ledger{}
	maps.Copy(next, s.ledger)
	next[s.me] = mine
	if mine == (Entry{}) {
		delete(next, s.me)
	}
	return s.version, next
}

// Confirm says that a proposal was stored, as the version after the one it was made on.
func (s *Share) Confirm(version int64, ledger Ledger) {
	s.granted, s.leads = ledger[s.me].Slots, ledger[s.me].Leader
	s.Observe(version+1, ledger)
}
