package dispatch

import (
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/membudget"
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
	name      string
	responses *membudget.Budget

	// These are the loop's alone.
	backlog lease.Backlog
	share   *limits.Share
	// timer marks the outlet ready.
	timer    *time.Timer
	lastBusy time.Time
	// stuckFor is the pause after a claim that met only locked rows.
	stuckFor time.Duration
	starved  bool
	// tookOver is how many polls there had been when we became the target's holder.
	tookOver int
	// lastSweep is when the line was last searched for jobs that have waited too long.
	lastSweep time.Time
	// lastTrials is when new jobs were last claimed ahead of the backlog.
	lastTrials time.Time

	// These are guarded by the session's mu.
	target  *target.Target
	gate    *limits.Gate
	flow    limits.Flow
	line    *limits.Line[*delivery]
	breaker limits.Breaker
	ready   bool
	// use counts the attempts since the last pulse.
	use lease.TargetUse
	// starter goes off at startsAt, unless that is zero, to start a job that waits for a rate.
	starter  *time.Timer
	startsAt time.Time
	// freed are jobs whose end lets the backlog offer their keys again.
	freed []*delivery
	// holds are those that we have yet to tell the other dispatchers of, by key.
	holds map[string]lease.Mark
	// roles counts the claimed jobs of each role.
	roles [limits.Trial + 1]int
	// probeFailed is set from a probe's failure to the next visit.
	probeFailed bool
	// nextGiveUp is when to look again for jobs that have waited too long for a target that is down.
	nextGiveUp time.Time
	// unresolved is the id of a job that came for the target while it looked deleted, or 0.
	unresolved int64
}

// delivery is a claimed job. Its payload is nil until it has been loaded.
type delivery struct {
	lease.Job
	key     string
	claimed time.Time
	payload *lease.Payload
	role    limits.Role
}

func (d *delivery) Loaded() bool { return d.payload != nil }

func every(*delivery) bool { return true }

// arrive is called by the feed, in the loop.
func (s *session) arrive(a lease.Arrival) {
	o := s.outlets[a.Target]
	if o == nil {
		o = &outlet{name: a.Target, share: limits.NewShare(a.Target, s.lease.ID), gate: s.pool.NewGate()}
		o.responses = membudget.New(targetResponseBytes)
		o.timer = time.AfterFunc(keepIdle, func() { s.markReady(o) })
		o.line = limits.NewLine[*delivery](&o.flow)
		s.outlets[o.name], s.staleTargets[o.name], s.staleLedgers[o.name], s.staleMarks[o.name] = o, o, o, o
	}
	o.backlog.Add(a.Lane, a.Range)
	s.note(o, a)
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

// release gives back jobs that have been taken out of the line. The caller holds mu.
func (s *session) release(o *outlet, jobs []*delivery) {
	for _, d := range jobs {
		o.gate.Drop(d.BodySize)
		s.record(o, d, lease.Outcome{Ref: d.Ref, Fate: lease.Released}, time.Now())
	}
}

// record ends our claim on a job that has been in the line. The caller holds mu.
func (s *session) record(o *outlet, d *delivery, outcome lease.Outcome, now time.Time) {
	o.roles[d.role]--
	if o.target.PerKey.Ordered && d.key != limits.WholeTarget {
		// Until the outcome is stored, the database can't say which job of the key is next.
		earlier := outcome.Landed
		outcome.Landed = func() {
			if earlier != nil {
				earlier()
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			o.flow.Done(time.Now(), d.key)
			s.free(o, d)
		}
	} else if o.flow.Done(now, d.key) {
		s.free(o, d)
	}
	s.recorder.Add(outcome)
}

func (s *session) free(o *outlet, d *delivery) {
	o.freed = append(o.freed, d)
	s.markReadyLocked(o)
}
