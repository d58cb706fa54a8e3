package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// announceHold puts a hold into force here, and has the other dispatchers told of it. The caller holds mu.
func (s *session) announceHold(o *outlet, mark lease.Mark, now time.Time) {
	if mark.Key == limits.WholeTarget {
		mark.Kind = lease.TargetHold
	}
	if s.hold(o, mark, now) {
		if o.holds == nil {
			o.holds = map[string]lease.Mark{}
		}
		o.holds[mark.Key] = mark
	}
}

// hold puts a hold into force here, and reports whether it is longer than any that was. The caller holds mu.
func (s *session) hold(o *outlet, mark lease.Mark, now time.Time) bool {
	if !mark.Until.After(now) || !o.flow.Hold(mark.Key, mark.Until) {
		return false
	}
	if mark.Key == limits.WholeTarget {
		o.gate.SetLimit(0)
	} else {
		s.release(o, o.line.RemoveOf(now, mark.Key, every))
	}
	s.markReadyLocked(o)
	return true
}

// heedMarks takes in the holds and the rate marks of the targets that we have outlets for.
func (s *session) heedMarks(marks []lease.Mark) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, mark := range marks {
		switch o := s.outlets[mark.Target]; {
		case o == nil || mark.Kind == lease.Cancel:
		case mark.Kind != lease.RateMark:
			s.hold(o, mark, now)
		default:
			o.flow.Honor(now, mark.Key, mark.EmptyAt)
		}
	}
}

// writeLastHolds stores the holds that came with a session's last answers.
func (s *session) writeLastHolds(ctx context.Context) {
	if err := s.writeMarks(ctx, slices.Collect(maps.Values(s.outlets)), nil); err != nil {
		s.Trouble.Report("storing holds", err)
	}
}

// writeMarks stores the outlets' new holds, and what a slow rate needs stored before the jobs start.
func (s *session) writeMarks(ctx context.Context, outlets []*outlet, jobs []loading) error {
	var marks []lease.Mark
	now := time.Now()
	s.mu.Lock()
	for _, o := range outlets {
		marks = slices.AppendSeq(marks, maps.Values(o.holds))
	}
	promised := map[lease.Lane]bool{}
	for _, job := range jobs {
		if !job.outlet.flow.Slow() {
			continue
		}
		for _, key := range []string{limits.WholeTarget, job.delivery.key} {
			bucket := lease.Lane{Target: job.outlet.name, Key: key}
			if emptyAt, fullAt, needed := job.outlet.flow.Promise(now, key); needed && !promised[bucket] {
				promised[bucket] = true
				marks = append(marks, lease.Mark{Target: bucket.Target, Key: key, Kind: lease.RateMark, EmptyAt: emptyAt, Until: fullAt})
			}
		}
	}
	s.mu.Unlock()
	if len(marks) == 0 {
		return nil
	}
	if err := s.lease.WriteMarks(ctx, marks); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, mark := range marks {
		if holds := s.outlets[mark.Target].holds; holds[mark.Key] == mark {
			delete(holds, mark.Key)
		}
	}
	return nil
}
