package check

import "cmp"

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
		// The holder of a claim that a crash undid may load the job after another has finished it.
		if final.Finished() && r.Loaded > final.FinishedAt && !e.suffered(r.Sender, Span{r.Loaded - Slack, r.Loaded}, Crash) {
			fail(r.Job, "it was %s at %v, and %s took it again at %v", final.State, final.FinishedAt, r.Sender, r.Loaded)
		}
	}
}
