package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/target"
)

const (
	// keepIdle is how long a target with nothing to do keeps its share and its outlet.
	keepIdle = time.Minute
	// maxWait is how long a claimed job may wait for a slot before it is given back.
	maxWait = time.Second
	// recheck is how often an outlet is visited while it waits for something that sends no signal.
	recheck = 100 * time.Millisecond
)

// outlet is what a session knows of one target.
type outlet struct {
	name string

	// These are the loop's alone.
	backlog lease.Backlog
	share   *limits.Share
	// timer marks the outlet ready.
	timer    *time.Timer
	lastBusy time.Time
	// stuckFor is the pause after a claim that met only locked rows.
	stuckFor time.Duration
	starved  bool

	// These are guarded by the session's mu.
	target  *target.Target
	gate    *limits.Gate
	waiting []*delivery
	ready   bool
	// unresolved is the id of a job that came for the target while it looked deleted, or 0.
	unresolved int64
}

// delivery is a claimed job. Its payload is nil until it has been loaded.
type delivery struct {
	lease.Job
	claimed time.Time
	payload *lease.Payload
}

// arrive is called by the feed, in the loop.
func (s *session) arrive(lane lease.Lane, r lease.Range) {
	o := s.outlets[lane.Target]
	if o == nil {
		o = &outlet{name: lane.Target, share: limits.NewShare(lane.Target, s.lease.ID), gate: s.pool.NewGate()}
		o.timer = time.AfterFunc(keepIdle, func() { s.markReady(o) })
		s.outlets[o.name], s.staleTargets[o.name], s.staleLedgers[o.name] = o, o, o
	}
	o.backlog.Add(lane, r)
	s.markReady(o)
}

// markReady asks the loop to visit o.
func (s *session) markReady(o *outlet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markReadyLocked(o)
}

func (s *session) markReadyLocked(o *outlet) {
	if !o.ready {
		o.ready = true
		s.ready = append(s.ready, o)
		s.signal()
	}
}

// applyLimits sets o's gate from its target and its share. The caller holds mu.
func (s *session) applyLimits(o *outlet, now time.Time) {
	t := o.target
	ceiling := math.MaxInt32
	if t.PerReplica > 0 {
		ceiling = t.PerReplica
	}
	if t.Paused || t.Unreadable || s.stopping || now.Sub(o.lastBusy) >= keepIdle {
		ceiling = 0
	}
	if !o.shared() {
		o.share.Allow(now, 0, 0, 0)
		o.gate.SetLimit(ceiling)
		return
	}
	limit := int(t.Concurrency)
	o.gate.SetLimit(o.share.Allow(now, limit, min(ceiling, limit, s.MaxInFlight), o.gate.Reach()))
}

// shared reports whether the target has a fleet-wide limit. A tombstone has none: its jobs are only canceled.
func (o *outlet) shared() bool { return o.target.Concurrency != target.Unlimited && !o.target.Deleted }

// release gives back the waiting jobs that should go. The caller holds mu.
func (s *session) release(o *outlet, should func(*delivery) bool) {
	o.waiting = slices.DeleteFunc(o.waiting, func(d *delivery) bool {
		if !should(d) {
			return false
		}
		o.gate.Drop(d.BodySize)
		s.recorder.Add(lease.Outcome{Ref: d.Ref, Fate: lease.Released})
		return true
	})
}
