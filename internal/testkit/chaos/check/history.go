package check

import (
	"net/http"
	"slices"
)

// historyMatchesTheTarget keeps a job from ending on Sluice's word alone. Its counted attempts are numbered
// from 1 with no gap or double, each status is one that the target gave, and the last explains the state.
func historyMatchesTheTarget(e *evidence, fail complain) {
	for n, j := range e.Jobs {
		var last Attempt
		for _, a := range j.Final.Attempts {
			if a.Interrupted {
				continue
			}
			gave := func(r *Request) bool { return r.Attempt == a.Number && r.Status == a.Status }
			switch {
			case a.Number != last.Number+1:
				fail(n, "attempt %d follows attempt %d", a.Number, last.Number)
			case j.endedBy(last) != "":
				fail(n, "attempt %d should have been the last", last.Number)
			case a.Status != 0 && !slices.ContainsFunc(e.sent[n], gave):
				fail(n, "the target never answered attempt %d with %d", a.Number, a.Status)
			}
			last = a
		}
		if j.Final.Finished() && j.Final.State != j.endedBy(last) {
			fail(n, "it is %s after attempt %d of %d got status %d", j.Final.State, last.Number, j.MaxAttempts, last.Status)
		}
	}
}

// endedBy returns the state in which a counted attempt leaves the job, or "" if a retry is due.
func (j *Job) endedBy(a Attempt) string {
	switch {
	case a.Status == http.StatusOK:
		return Succeeded
	case a.Status == http.StatusGone || a.Number >= j.MaxAttempts:
		return Dead
	default:
		return ""
	}
}
