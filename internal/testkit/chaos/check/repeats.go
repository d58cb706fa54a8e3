package check

import "iter"

// lostLease is a cause of repeats, and itself the effect of a fault.
const lostLease Kind = "lost lease"

// repeat is two requests in a row for one job, of which the second is no retry that the target asked for.
type repeat struct{ first, again *Request }

func repeatsHaveACause(e *evidence, fail complain) {
	for r := range e.repeats() {
		if e.cause(r.first) == "" {
			fail(r.first.Job, "%s sent it again at %v, though no fault touched the request that %s made at %v",
				r.again.Sender, r.again.Start, r.first.Sender, r.first.Start)
		}
	}
}

func (e *evidence) repeats() iter.Seq[repeat] {
	return func(yield func(repeat) bool) {
		for _, requests := range e.sent {
			for i := 1; i < len(requests); i++ {
				first, again := requests[i-1], requests[i]
				failed := first.Status != 0 && !first.done() && !first.fatal() && first.Snooze == 0
				retry := failed && again.Attempt > first.Attempt || first.Behind || first.Snooze > 0
				if !retry && !yield(repeat{first, again}) {
					return
				}
			}
		}
	}
}

// cause returns the fault that may have lost r's answer or its outcome, or "" if there is none.
// Trouble on the way to the database is none unless it cost the lease, as the write is tried
// until it lands. A drip is none, as its status has been sent.
func (e *evidence) cause(r *Request) Kind {
	if r.Sabotage == Reset || r.Sabotage == Hang {
		return r.Sabotage
	}
	s := e.senders[r.Sender]
	held := s.held(r)
	for _, f := range s.faults {
		var touched bool
		switch f.Kind {
		case Kill, Freeze, Stall:
			touched = f.overlaps(held)
		case Crash:
			// It may undo the claim, which comes a little before the load.
			touched = f.overlaps(Span{held.Start - Slack, held.End})
		case Stop:
			// What ends within the grace must be recorded.
			touched = r.End+Slack >= f.Start+e.Grace
		default:
		}
		if touched {
			return f.Kind
		}
	}
	for _, at := range s.lapses {
		if held.overlaps(Span{at, at}) {
			return lostLease
		}
	}
	return ""
}
