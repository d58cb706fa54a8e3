package check

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

func nothingStartsAfterItsExpiry(e *evidence, fail complain) {
	for n, j := range e.Jobs {
		life := j.Delay + j.ExpiresIn
		if j.Final.Expired && (j.ExpiresIn == 0 || j.Final.FinishedAt < j.Enqueue.Start+life) {
			fail(n, "it expired at %v, before its time", j.Final.FinishedAt)
		}
		for _, r := range e.sent[n] {
			// A commit that got no answer may have been stored at any later time.
			late := r.Start - j.Enqueue.End - life
			if j.ExpiresIn > 0 && !j.InDoubt && late > Slack && !e.suffered(r.Sender, Span{r.Loaded, r.Start}, Freeze, Stall, Slow) {
				fail(n, "it arrived %v after it had expired", late)
			}
		}
	}
}

func onlyTheLastOfADebounceKeyIsSent(e *evidence, fail complain) {
	keys := map[string][]*Job{}
	for n := range e.Jobs {
		if j := &e.Jobs[n]; j.DebounceKey != "" && j.Accepted {
			keys[j.DebounceKey] = append(keys[j.DebounceKey], j)
		}
	}
	for n, j := range e.Jobs {
		isHeir := func(later *Job) bool {
			return later.ID == j.Final.ReplacedBy && (later.InDoubt || later.Enqueue.End > j.Enqueue.Start)
		}
		cameInTime := func(later *Job) bool {
			return !j.InDoubt && !later.InDoubt && later.Enqueue.Start > j.Enqueue.End && later.Enqueue.End < j.Enqueue.Start+j.Delay
		}
		untouched := func(r *Request) bool { return e.cause(r) == "" }
		switch replaced := j.Final.State == Canceled; {
		case replaced && !slices.ContainsFunc(keys[j.DebounceKey], isHeir):
			fail(n, "it was canceled for %q, which is no later job of its key", j.Final.ReplacedBy)
		case replaced && slices.ContainsFunc(e.sent[n], untouched):
			fail(n, "it was replaced after it had started")
		case len(e.sent[n]) > 0 && slices.ContainsFunc(keys[j.DebounceKey], cameInTime):
			fail(n, "it was sent, though a later job of its key was accepted before it was due")
		}
	}
}

func aSnoozeIsKeptAndUsesNoAttempt(e *evidence, fail complain) {
	for n, requests := range e.sent {
		for i, r := range requests {
			switch {
			case r.Snooze == 0 || e.cause(r) != "":
			case i == len(requests)-1:
				fail(n, "it never came back from its snooze")
			case requests[i+1].Attempt != r.Attempt:
				fail(n, "it came back from a snooze as attempt %d, not %d", requests[i+1].Attempt, r.Attempt)
			case requests[i+1].Start < r.Start+r.Snooze:
				fail(n, "it came back %v into a snooze of %v", requests[i+1].Start-r.Start, r.Snooze)
			}
		}
	}
}

func aJobsTimeoutEndsItsRequests(e *evidence, fail complain) {
	for i := range e.Requests {
		r := &e.Requests[i]
		// The sender's timer may be late, and so may the target's notice of it.
		if limit := e.Jobs[r.Job].Timeout; limit > 0 && r.End-r.Start > limit+2*Slack && !e.suffered(r.Sender, r.Span, Freeze, Stall) {
			fail(r.Job, "its request was open for %v, with a timeout of %v", r.End-r.Start, limit)
		}
	}
}

func onlyTheOpenAttemptIsSettled(e *evidence, fail complain) {
	for n, requests := range e.sent {
		for i, r := range requests {
			if !r.Report.accepted() {
				continue
			}
			switch superseded := i < len(requests)-1 && !e.loadedLate(requests[i+1]); {
			case superseded && requests[i+1].Start < r.Report.Start:
				fail(n, "the token of the request at %v settled it at %v, after it had been sent again", r.Start, r.Report.Start)
			case r.Report.Completes && (superseded || e.Jobs[n].Final.State != Succeeded):
				fail(n, "it was completed at %v, yet was sent again or is %s", r.Report.End, e.Jobs[n].Final.State)
			}
		}
	}
}

// aJobKeepsItsSlotUntilItIsSettled counts each attempt as open from its request to a report that was accepted.
func aJobKeepsItsSlotUntilItIsSettled(e *evidence, fail complain) {
	for _, t := range e.Targets {
		if t.FinishLater == 0 {
			continue
		}
		var open []*Request
		for _, r := range slices.SortedFunc(slices.Values(e.toTarget[t.Name]), func(a, b *Request) int { return cmp.Compare(a.Start, b.Start) }) {
			open = slices.DeleteFunc(open, func(o *Request) bool { return o.Report.Start <= r.Start })
			switch {
			case e.suffered(r.Sender, Span{r.Loaded, r.Start}, Freeze, Stall):
				// It may have started long before it arrived.
			case len(open) >= t.Concurrency:
				fail(r.Job, "at %v it started beside %d unfinished jobs of %s", r.Start, len(open), t.Name)
			case t.Ordered && slices.ContainsFunc(open, func(o *Request) bool { return o.Key == r.Key }):
				fail(r.Job, "at %v it started beside an unfinished job of its key", r.Start)
			}
			// A sender that has given up on a request has freed its slot, though the database may not know that yet.
			if r.Report.accepted() && !r.Abandoned && r.Sabotage == "" && !e.suffered(r.Sender, r.Span, Freeze, Stall) {
				open = append(open, r)
			}
		}
	}
}

// priorityCountsAcrossKeys is for a target with one slot. It judges only a sender that had that slot throughout, and no fault.
func priorityCountsAcrossKeys(e *evidence, fail complain) {
	for _, t := range e.Targets {
		if !t.RanksAcrossKeys {
			continue
		}
		all := slices.SortedFunc(slices.Values(e.toTarget[t.Name]), func(a, b *Request) int { return cmp.Compare(a.Loaded, b.Loaded) })
		for i, urgent := range all {
			j := &e.Jobs[urgent.Job]
			if e.sent[urgent.Job][0] != urgent || j.InDoubt || slices.ContainsFunc(j.Final.Attempts, func(a Attempt) bool { return a.Interrupted }) {
				continue
			}
			for before := i - 1; before > 0 && all[before].Sender == urgent.Sender && all[before-1].Sender == urgent.Sender; before-- {
				r := all[before]
				if r.Loaded < j.Enqueue.End+j.Delay+2*Slack || e.suffered(r.Sender, Span{r.Loaded - 2*e.Lease, urgent.Loaded}, hurtLinks...) {
					break
				}
				if e.Jobs[r.Job].Priority < j.Priority && all[before-1].Loaded > j.Enqueue.End+j.Delay+Slack {
					fail(urgent.Job, "it waited while job %d, of a lower priority, was claimed at %v", r.Job, r.Loaded)
				}
			}
		}
	}
}

// hurtLinks are the faults that can keep a dispatcher from learning of a job.
var hurtLinks = []Kind{Freeze, Stall, Crash, Terminate, Silence, Partition, LostAnswer, Slow}

func aWaitLastsUntilItsJobEnds(e *evidence, fail complain) {
	for _, w := range e.Waits {
		stopping := slices.ContainsFunc(e.Faults, func(f Fault) bool { return f.Kind == Stop && f.overlaps(w.Span) })
		if !w.Finished && w.End-w.Start < w.Asked && !stopping {
			fail(w.Job, "a wait of %v for it was answered after %v, before it had finished", w.Asked, w.End-w.Start)
		}
	}
}

// Report is what the target said of an attempt that it finished later.
type Report struct {
	Span
	Completes bool
	// Status is the API's last answer. An earlier try that got none may have been accepted.
	Status int
}

func (r *Report) accepted() bool { return r != nil && r.Status == http.StatusOK }

// Wait is a request that waited for a job.
type Wait struct {
	Job int
	Span
	Asked    time.Duration
	Finished bool
}
