package dispatch

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/target"
)

func rate(r target.Rate) limits.Rate {
	if r == (target.Rate{}) {
		return limits.Rate{}
	}
	return limits.NewRate(r.Limit, time.Duration(r.Per), r.Burst)
}

func rules(t *target.Target) limits.Rules {
	r := limits.Rules{Rate: rate(t.Rate), KeyRate: rate(t.PerKey.Rate), KeyConcurrency: t.PerKey.Concurrency}
	if t.PerKey.Ordered {
		r.KeyConcurrency = 1
	}
	return r
}

// follow makes o go by the target as it now is. The caller holds mu.
func (s *session) follow(o *outlet, t *target.Target) {
	old := o.target
	wasShared := old != nil && o.shared()
	o.target, o.flow.Rules, o.nextGiveUp = t, rules(t), time.Time{}
	if old == nil {
		return
	}
	if t.Clearings != old.Clearings {
		o.breaker.Reset(s.feed.Now())
		o.flow.ClearHolds()
		// Those that have come since are read again.
		o.holds, s.staleMarks[o.name] = nil, o
	}
	if t.Rate != old.Rate || t.PerKey != old.PerKey || o.shared() && !wasShared {
		o.gate.SetLimit(0) // Until the next visit has settled its share.
		s.release(o, o.line.Remove(time.Now(), every))
	}
	o.backlog.WakeAll()
}

// sole reports whether only one dispatcher at a time may deliver to the target. The caller holds mu.
func (o *outlet) sole() bool { return o.flow.Rules != limits.Rules{} || o.breaker.Down() }

// shared reports whether the target has a fleet-wide limit. A tombstone has none: its jobs are only canceled.
func (o *outlet) shared() bool {
	return (o.target.Concurrency != target.Unlimited || o.sole()) && !o.target.Deleted
}

// holding reports whether we are the target's holder, and have polled since, so that we know all that the last one did.
func (s *session) holding(o *outlet) bool { return o.share.Holds() && s.polls > o.tookOver }

// applyLimits sets the gate from the target, our share and any hold. The caller holds mu.
func (s *session) applyLimits(v *visit, now time.Time) {
	t := v.target
	waiting, _ := v.line.Len()
	promised := waiting > 0 && v.flow.Slow()
	open := s.capacity.Slots
	if t.PerReplica > 0 {
		open = min(open, t.PerReplica)
	}
	if t.Paused || t.Unreadable || s.stopping && !promised || now.Sub(v.lastBusy) >= keepIdle+v.flow.Refill() {
		open = 0
	}
	if t.Deleted || !t.Breaker.On() && !t.Unreadable {
		v.breaker.Reset(time.Time{}) // With no ramp.
	}

	if v.shared() {
		limit := int(t.Concurrency)
		if t.Concurrency == target.Unlimited {
			limit = math.MaxInt32
		}
		open = v.share.Allow(now, limits.Demand{
			Limit: limit, Ceiling: min(open, limit), Reach: v.gate.Reach(now), Open: v.gate.Open(),
			Sole: v.sole(), Pinned: v.flow.KeyConcurrency > 0 && v.flow.Held() > 0, Promised: promised,
		})
	} else {
		v.share.Allow(now, limits.Demand{})
	}
	if v.sole() && !s.holding(v.outlet) {
		open = 0
	}
	if wait := v.flow.Holding(now); wait > 0 {
		open = 0
		v.returnIn(wait)
	}
	v.gate.SetLimit(open)
}
