package check

import "slices"

func batchesKeepTheirLimits(e *evidence, fail complain) {
	for _, t := range e.Targets {
		oneKey := t.Ordered || t.KeyConcurrency > 0 || t.KeyRate != Rate{}
		for i := range e.Requests {
			r := &e.Requests[i]
			if r.Target != t.Name || r.BatchJobs <= 1 {
				continue
			}
			// The limit falls to a quarter with each failure.
			switch limit := max(1, t.Batch.MaxJobs>>(2*(r.Attempt-1))); {
			case r.BatchJobs > limit:
				fail(r.Job, "attempt %d was in a batch of %d jobs, and its limit is %d", r.Attempt, r.BatchJobs, limit)
			case r.BatchBytes > t.Batch.MaxBytes:
				fail(r.Job, "it was in a batch of %d bytes, and the limit is %d", r.BatchBytes, t.Batch.MaxBytes)
			case r.Attempt > 1 && r.Attempt >= e.Jobs[r.Job].MaxAttempts:
				fail(r.Job, "its last attempt was in a batch of %d jobs", r.BatchJobs)
			case oneKey && r.Key != e.Requests[i-r.Place].Key:
				fail(r.Job, "it was in a batch of another key")
			}
		}
	}
}

// namedJobsAreNotDone catches a 2xx that counts for a job that it names in "failed", or for one behind that in an ordered key.
func namedJobsAreNotDone(e *evidence, fail complain) {
	for n, requests := range e.sent {
		named := slices.ContainsFunc(requests, func(r *Request) bool { return r.Named || r.Behind })
		if named && e.Jobs[n].Final.State == Succeeded && !slices.ContainsFunc(requests, (*Request).done) {
			fail(n, `it succeeded by an answer that had it, or an earlier job of its key, in "failed"`)
		}
	}
}
