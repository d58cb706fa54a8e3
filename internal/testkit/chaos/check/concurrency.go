package check

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

func concurrencyIsNeverPassed(e *evidence, fail complain) {
	for _, t := range e.Targets {
		for r, open := range e.crowd(e.toTarget[t.Name]) {
			if open > t.Concurrency {
				fail(r.Job, "at %v it made %d open requests to %s, whose limit is %d", r.Start, open, t.Name, t.Concurrency)
			}
		}
	}
}

// aLostLeaseClosesItsRequests catches what would pass a limit even when the others happen to have slots to spare.
func aLostLeaseClosesItsRequests(e *evidence, fail complain) {
	for i := range e.Requests {
		r := &e.Requests[i]
		for _, at := range e.senders[r.Sender].lapses {
			if r.Loaded <= at && e.closed(r) > at+Slack && !e.suffered(r.Sender, Span{at + Slack, at + Slack}, Freeze, Stall) {
				fail(r.Job, "%s lost its lease at %v, and kept the request open until %v", r.Sender, at, r.End)
			}
		}
	}
}

// crowd yields each request as it starts, with the number of these requests that then count as open.
func (e *evidence) crowd(requests []*Request) iter.Seq2[*Request, int] {
	type edge struct {
		at      time.Duration
		change  int
		request *Request
	}
	var edges []edge
	for _, r := range requests {
		if end := min(e.closed(r), e.lapsed(r)); end > r.Start {
			edges = append(edges, edge{r.Start, +1, r}, edge{end, -1, r})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.change, b.change)) })
	return func(yield func(*Request, int) bool) {
		open := 0
		for _, edge := range edges {
			open += edge.change
			if edge.change > 0 && !yield(edge.request, open) {
				return
			}
		}
	}
}

// closed returns the time until which r was surely open. When a sender hangs up, the target
// learns of it a little late, and may even answer in between.
func (e *evidence) closed(r *Request) time.Duration {
	s, hangUp := e.senders[r.Sender], never
	if r.Abandoned {
		hangUp = r.Start
	}
	for _, at := range s.lapses {
		if r.Loaded <= at {
			hangUp = min(hangUp, at)
		}
	}
	end := r.End
	for _, f := range s.faults {
		switch {
		case f.Kind == Stop:
			hangUp = min(hangUp, f.Start+e.Grace)
		case f.Kind == Stall && f.overlaps(Span{r.End, r.End}):
			end = f.Start
		}
	}
	return min(end, max(hangUp, end-Slack))
}

// lapsed returns the time from which r may have been open under a lapsed lease, which is the rule's one
// exception. Only a frozen process gets it: any other must close its requests in time.
func (e *evidence) lapsed(r *Request) time.Duration {
	for _, f := range e.senders[r.Sender].faults {
		if f.Kind != Freeze || !f.overlaps(Span{r.Loaded, r.End}) {
			continue
		}
		if e.suffered(r.Sender, Span{f.Start - e.Lease, f.Start - 1}, Freeze, Partition, Silence, Slow, LostAnswer, Terminate, Crash, Stall) {
			return f.Start // Its lease may have been nearly over.
		}
		return f.Start + e.Lease/2
	}
	return never
}
