package check

import (
	"cmp"
	"slices"
)

func acceptedJobsEnd(e *evidence, fail complain) {
	for n, j := range e.Jobs {
		if j.Accepted && !j.Final.Finished() {
			fail(n, "it was accepted, and is %s", cmp.Or(j.Final.State, "unknown to the API"))
		}
	}
}

func nothingStaysRunning(e *evidence, fail complain) {
	for n, j := range e.Jobs {
		if j.Final.State == Running {
			fail(n, "it is still running")
		}
	}
}

func rolledBackJobsAreNotSent(e *evidence, fail complain) {
	for n, j := range e.Jobs {
		if !j.Accepted && (len(e.sent[n]) > 0 || j.Final.State != "") {
			fail(n, "it was rolled back, yet has %d requests and the state %q", len(e.sent[n]), j.Final.State)
		}
	}
}

// jobsAreStoredOnce catches a repeated enqueue that made a second job, which would come under another id.
func jobsAreStoredOnce(e *evidence, fail complain) {
	for _, r := range e.Requests {
		if j := &e.Jobs[r.Job]; j.Accepted && (r.ID != j.ID || r.Target != j.Target) {
			fail(r.Job, "it was accepted as %s for %s, and sent as %s to %s", j.ID, j.Target, r.ID, r.Target)
		}
	}
}

func delaysAreKept(e *evidence, fail complain) {
	for _, r := range e.Requests {
		j := &e.Jobs[r.Job]
		if early := j.Enqueue.Start + j.Delay - r.Start; early > 0 {
			fail(r.Job, "it was sent at least %v early", early)
		}
	}
}

func finishedJobsStayFinished(e *evidence, fail complain) {
	for _, seen := range e.Sightings {
		if final := e.Jobs[seen.Job].Final; final.State != seen.State || final.FinishedAt != seen.FinishedAt {
			fail(seen.Job, "it was %s at %v, and later %s at %v", seen.State, seen.FinishedAt, final.State, final.FinishedAt)
		}
	}
	for _, r := range e.Requests {
		final := &e.Jobs[r.Job].Final
		if final.Finished() && r.Loaded > final.FinishedAt && !e.loadedLate(&r) {
			fail(r.Job, "it was %s at %v, and %s took it again at %v", final.State, final.FinishedAt, r.Sender, r.Loaded)
		}
	}
}

// theLastClaimDecides catches the late result of an earlier claim, ending a job that another sender has.
func theLastClaimDecides(e *evidence, fail complain) {
	for n, requests := range e.sent {
		final := &e.Jobs[n].Final
		if final.State != Succeeded || len(requests) < 2 || slices.ContainsFunc(requests, func(r *Request) bool { return r.Report != nil }) {
			continue
		}
		last := requests[len(requests)-1]
		if (!last.done() || e.closed(last) > final.FinishedAt) && !e.loadedLate(last) {
			fail(n, "it succeeded at %v, but not by the request that %s made at %v", final.FinishedAt, last.Sender, last.Start)
		}
	}
}

// loadedLate reports whether r's claim may be one that a crash undid. Its job may then have been loaded after a newer claim's.
func (e *evidence) loadedLate(r *Request) bool {
	return e.suffered(r.Sender, Span{r.Loaded - Slack, r.Loaded}, Crash)
}

func eachEndHasOneCallback(e *evidence, fail complain) {
	for n, j := range e.Jobs {
		var want []string
		if j.Final.Finished() && slices.ContainsFunc(e.Targets, func(t Target) bool { return t.Name == j.Target && t.CallsBack }) {
			want = []string{j.Final.State}
		}
		if !slices.Equal(j.Callbacks, want) {
			fail(n, "its callbacks report %q, want %q", j.Callbacks, want)
		}
	}
}
