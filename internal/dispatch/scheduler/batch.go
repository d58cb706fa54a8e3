package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/push"
)

const (
	// elementOverhead is the least that a job's element in a batch has besides its key and its body.
	// A higher guess would cut a few jobs off each batch that they would have fitted in.
	elementOverhead = 81
	// jobOverhead is about the memory that a job takes besides those.
	jobOverhead = 512
	// maxFills bounds the keys whose fill is remembered.
	maxFills = 1024
	// A claim for keys that had few jobs each takes up to this many times its usual most, if all now have full batches.
	mostOverclaimed = 16
)

// bytes is the length of the job's element in a batch. It is a guess until the job has been loaded.
func (j *Job) bytes() int {
	if j.Payload == nil {
		return elementOverhead + len(j.Key) + j.BodySize
	}
	return len(j.Payload.Body)
}

// Overrides reports whether a loaded job has its own url, method or headers, as one from before its target had batches may.
func (j *Job) Overrides() bool {
	return j.Payload.URL != "" || j.Payload.Method != "" || len(j.Payload.Headers) > 0
}

// batchLimit is the most jobs of a batch that has j. That falls to a quarter with each failure,
// and a last attempt goes alone, so that no job dies of another's fault.
func (j *Job) batchLimit(t *target.Target) int {
	isLast := j.Attempt > 1 && j.Attempt >= j.MaxAttempts(t)
	if isLast || j.ID <= t.LastOrphan || j.Payload != nil && j.Overrides() {
		return 1
	}
	return max(1, t.Batch.MaxJobs>>(2*(j.Attempt-1)))
}

// cut divides jobs into batches, in their order. A batch's jobs have the same limit.
func cut(t *target.Target, jobs []Job) (batches [][]Job) {
	for len(jobs) > 0 {
		limit := jobs[0].batchLimit(t)
		n, bytes := 1, len("[]")+jobs[0].bytes()
		for ; n < min(len(jobs), limit) && jobs[n].batchLimit(t) == limit; n++ {
			bytes += len(",") + jobs[n].bytes()
			if bytes > int(t.Batch.MaxBytes) {
				break
			}
		}
		batches, jobs = append(batches, jobs[:n]), jobs[n:]
	}
	return batches
}

// batchesOf makes requests of claimed jobs. They are for one key each if the target has per-key limits, and otherwise for none.
func (t *Target) batchesOf(now time.Time, claimed []*lease.ClaimRequest) (requests []*Request) {
	var jobs []Job
	for i, from := range claimed {
		for _, job := range from.Jobs {
			jobs = append(jobs, Job{Job: job, Key: from.Key})
		}
		key := t.limitsKey(from.Key)
		if i+1 < len(claimed) && t.limitsKey(claimed[i+1].Key) == key {
			continue
		}
		if !t.orders(key) {
			groupByLimit(t.stored, jobs)
		}
		requests, jobs = append(requests, t.newBatches(now, key, cut(t.stored, jobs))...), jobs[:0]
	}
	return requests
}

// groupByLimit puts jobs with the same limit together, or each retry would cut a batch of new jobs in two.
// The first job stays first. If only one request can start and the rest go back, no job is then passed over for good.
func groupByLimit(t *target.Target, jobs []Job) {
	rank := map[int]int{}
	for i := range slices.Backward(jobs) {
		rank[jobs[i].batchLimit(t)] = i
	}
	if len(rank) > 1 {
		slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Compare(rank[a.batchLimit(t)], rank[b.batchLimit(t)]) })
	}
}

func (t *Target) newBatches(now time.Time, key string, batches [][]Job) (requests []*Request) {
	for _, jobs := range batches {
		r := &Request{Target: t.stored, Jobs: slices.Clone(jobs), from: t, key: key, claimedAt: now}
		for i := range jobs {
			r.size += jobs[i].bytes() + jobOverhead
		}
		requests = append(requests, r)
	}
	return requests
}

func jobsIn(requests []*Request) (jobs int) {
	for _, r := range requests {
		jobs += len(r.Jobs)
	}
	return jobs
}

// limitsKey is the key whose limits and holds apply to a job of the given one.
func (t *Target) limitsKey(key string) string {
	if t.stored.MixesKeys() {
		return limits.WholeTarget
	}
	return key
}

// recut takes from batches the jobs that turn out not to fit now that they are loaded, and makes other requests of them.
// It notes how many jobs like these fill a request.
func (t *Target) recut(now time.Time, loaded []*Request) {
	fills, left := map[string]int{}, map[string][]Job{}
	for _, r := range loaded {
		if n := len(cut(t.stored, r.Jobs)[0]); n < len(r.Jobs) {
			left[r.key], r.Jobs = append(left[r.key], r.Jobs[n:]...), slices.Clone(r.Jobs[:n])
		}
		fills[r.key] = max(fills[r.key], fillOf(t.stored, r.Jobs))
	}
	t.noteFills(fills)
	for key, jobs := range left {
		// A slow rate's tokens were stored before the load, for the requests that there were then.
		for _, extra := range t.admit(now, 0, t.newBatches(now, key, cut(t.stored, jobs)), !t.keys.Slow()) {
			extra.loaded = true
		}
		t.wantVisit()
	}
}

// fillOf is how many jobs like those of a batch would fill one.
func fillOf(t *target.Target, batch []Job) int {
	bytes := 0
	for i := range batch {
		bytes += batch[i].bytes() + len(",")
	}
	return min(batch[0].batchLimit(t), max(1, int(t.Batch.MaxBytes-1)*len(batch)/bytes))
}

func (t *Target) noteFills(fills map[string]int) {
	if t.fills == nil || len(t.fills) > maxFills {
		t.fills = map[string]int{}
	}
	for key, fill := range fills {
		t.fills[key] = fill
		if fill >= t.stored.Batch.MaxJobs {
			delete(t.fills, key)
		}
	}
}

// jobsPerRequest is how many jobs to claim for each of a key's requests.
// Under a slow rate that is always a full batch, since a wasted token costs more than giving jobs back.
func (t *Target) jobsPerRequest(key string) int {
	if fill := t.fills[key]; fill > 0 && !t.keys.Slow() {
		return fill
	}
	return max(1, t.stored.Batch.MaxJobs)
}

// JobsPerRequest is how many jobs to claim for each ordinary request of a key.
func (t *Target) JobsPerRequest(key string) int {
	t.lock()
	defer t.unlock()
	return t.jobsPerRequest(key)
}

// requestsFor is how many requests to claim for, in order to get about this many jobs.
func (t *Target) requestsFor(jobs int) int {
	if !t.stored.BatchesByKey() {
		return max(1, jobs/t.jobsPerRequest(limits.WholeTarget))
	}
	full := t.stored.Batch.MaxJobs
	return max(1, jobs/max(cmp.Or(t.claimedEach, full), full/mostOverclaimed))
}

// resultFor returns what the result of a batch means for one of its jobs. afterFailure says that an earlier job of its ordered key failed.
func resultFor(j *Job, result push.Result, afterFailure bool) push.Result {
	switch {
	case afterFailure:
		result.Rejected, result.Interrupted, result.Error = true, true, "an earlier job of its key failed in the same batch, so it is sent again"
	case result.Failed[j.Payload.PublicID]:
		result.Rejected, result.Error = true, `the answer named it in "failed"`
	}
	return result
}

// dropReplaced takes the jobs whose payload is nil out of a batch, unless it has no others.
func (t *Target) dropReplaced(r *Request, payloads map[int64]*lease.Payload) {
	isReplaced := func(j Job) bool {
		payload, isKnown := payloads[j.ID]
		return isKnown && payload == nil
	}
	var outcomes []lease.Outcome
	for _, j := range r.Jobs {
		if isReplaced(j) {
			outcomes = append(outcomes, lease.Outcome{Ref: j.Ref, Fate: lease.Released})
		}
	}
	if len(outcomes) > 0 && len(outcomes) < len(r.Jobs) {
		r.Jobs = slices.DeleteFunc(r.Jobs, isReplaced)
		t.scheduler.config.GiveBack(outcomes...)
	}
}
