package dispatch

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/push"
	"github.com/sluice/sluice/internal/target"
)

// hasEndpoints reports whether one of the target's URLs may be held or slowed apart from the others.
// An automatic target is a whole origin, whose URLs may belong to anybody. The caller holds mu.
func (o *outlet) hasEndpoints() bool { return o.flow.Remembers() && target.IsAuto(o.name) }

// heedPressure holds or slows what an answer says is overloaded: the job's key, or else its URL or its target. The caller holds mu.
func (s *session) heedPressure(o *outlet, d *delivery, r push.Result, now time.Time) {
	if r.Status/100 == 2 {
		if o.flow.Accepted(d.key); o.hasEndpoints() {
			o.flow.Accepted(limits.Endpoint(d.payload.URL))
		}
		return
	}
	if r.Hold() == 0 && r.Status != http.StatusTooManyRequests {
		return
	}
	key := d.key
	if key == limits.WholeTarget && target.IsAuto(o.name) {
		key = limits.Endpoint(d.payload.URL)
	}
	switch started := now.Add(-r.Duration); {
	case r.Hold() > 0:
		s.announceHold(o, lease.Mark{Target: o.name, Key: key, Kind: lease.KeyHold, Until: now.Add(r.Hold()), Status: r.Status}, now)
	case target.IsAuto(o.name):
		o.flow.Refused(now, started, key)
	default:
		o.flow.KeyRefused(now, started, key)
	}
}

// deferred puts off a job that is about to start, if its URL is held or slowed, and reports whether it did. The caller holds mu.
func (s *session) deferred(o *outlet, d *delivery, now time.Time) bool {
	if !o.hasEndpoints() {
		return false
	}
	wait := o.flow.Defer(now, limits.Endpoint(d.payload.URL))
	if wait == 0 {
		return false
	}
	o.line.Skip(now)
	o.gate.Drop(d.BodySize)
	s.record(o, d, lease.Outcome{Ref: d.Ref, Fate: lease.Postponed, Wait: wait, Attempt: lease.Attempt{Started: now}}, now)
	s.markReadyLocked(o)
	return true
}
