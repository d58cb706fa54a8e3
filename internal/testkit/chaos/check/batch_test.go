package check

import (
	"net/http"
	"time"
)

// batchLog is a log with two jobs, which d1 has sent to the target "batched" in one request at 5 s, and which have succeeded.
type batchLog struct {
	*Log
	// jobs are their numbers, and entries their places in Requests.
	jobs, entries [2]int
}

func batched(change func(batchLog, *Target)) func(*Log) {
	return func(l *Log) {
		t := Target{Name: "batched", Concurrency: 1, Batch: Batch{MaxJobs: 8, MaxBytes: 1024}}
		b := batchLog{Log: l}
		for place := range b.jobs {
			r := l.deliver(t.Name, "d1", 5000*ms, http.StatusOK)
			r.Key, r.BatchJobs, r.BatchBytes, r.Place = "k", 2, 1024, place
			b.jobs[place], b.entries[place], l.Jobs[r.Job].Key = r.Job, len(l.Requests)-1, r.Key
		}
		change(b, &t)
		l.Targets = append(l.Targets, t)
	}
}

func (b batchLog) entry(place int) *Request { return &b.Requests[b.entries[place]] }

// again sends one of the jobs alone, under this number, and has it succeed.
func (b batchLog) again(place, attempt int, at time.Duration) {
	first, final := *b.entry(place), &b.Jobs[b.jobs[place]].Final
	b.Requests = append(b.Requests, Request{
		Job: first.Job, ID: first.ID, Target: first.Target, Key: first.Key, Attempt: attempt,
		Sender: "d1", Loaded: at, Span: Span{at, at + 10*ms}, Status: http.StatusOK, BatchJobs: 1,
	})
	final.FinishedAt = at + 20*ms
	final.Attempts = []Attempt{{Number: 1, Status: first.Status, Interrupted: attempt == 1}, {Number: attempt, Status: http.StatusOK}}
}

// firstIsNamed makes the target ordered, and has the first job fail and then succeed at 6 s.
func (b batchLog) firstIsNamed(t *Target) {
	t.Ordered, b.entry(0).Named, b.entry(1).Behind = true, true, true
	b.again(0, 2, 6000*ms)
}

var overfull = []string{"batch"}

var batchCases = []planted{
	{"a batch is one request", batched(func(_ batchLog, t *Target) { t.Ordered, t.Rate, t.KeyRate = true, Rate{1, 1}, Rate{1, 1} }), nil},
	{"two batches at once", batched(func(b batchLog, _ *Target) { b.entry(1).Place = 0 }), passed},
	{"a batch has too many jobs", batched(func(_ batchLog, t *Target) { t.Batch.MaxJobs = 1 }), overfull},
	{"a batch has too many bytes", batched(func(_ batchLog, t *Target) { t.Batch.MaxBytes-- }), overfull},
	{"a larger job goes alone", batched(func(b batchLog, t *Target) {
		t.Concurrency, t.Batch.MaxBytes, b.entry(0).BatchJobs, b.entry(1).BatchJobs, b.entry(1).Place = 2, 1, 1, 1, 0
	}), nil},
	{"a batch mixes keys", batched(func(b batchLog, _ *Target) { b.entry(1).Key = "other" }), nil},
	{"a batch mixes keys that have limits", batched(func(b batchLog, t *Target) { t.KeyConcurrency, b.entry(1).Key = 1, "other" }), overfull},
	{"a retry's batch is no smaller", batched(func(b batchLog, _ *Target) {
		b.entry(0).Named = true
		b.again(0, 2, 6000*ms)
		b.Requests[len(b.Requests)-1].BatchJobs = 3
	}), overfull},
	{"a last attempt is not alone", batched(func(b batchLog, _ *Target) {
		b.entry(0).Named, b.Jobs[b.jobs[0]].MaxAttempts = true, 2
		b.again(0, 2, 6000*ms)
		b.Requests[len(b.Requests)-1].BatchJobs = 2
	}), overfull},

	{"a named job is retried", batched(func(b batchLog, _ *Target) {
		b.entry(0).Named = true
		b.again(0, 2, 6000*ms)
	}), nil},
	{"a named job is done", batched(func(b batchLog, _ *Target) { b.entry(0).Named = true }), []string{"history", "named"}},
	{"a job that was not named is retried", batched(func(b batchLog, _ *Target) { b.again(0, 2, 6000*ms) }), []string{"history", "repeats"}},
	{"a job dies of a 410 that it shared", batched(func(b batchLog, _ *Target) {
		final := &b.Jobs[b.jobs[0]].Final
		b.entry(0).Status, final.Attempts[0].Status, final.State = http.StatusGone, http.StatusGone, Dead
	}), []string{"history"}},

	{"a job behind a named one is given back", batched(func(b batchLog, t *Target) {
		b.firstIsNamed(t)
		b.again(1, 1, 7000*ms)
	}), nil},
	{"a job behind a named one is done", batched(batchLog.firstIsNamed), []string{"history", "named", "order"}},
	{"a job behind a named one uses an attempt", batched(func(b batchLog, t *Target) {
		b.firstIsNamed(t)
		b.again(1, 2, 7000*ms)
	}), []string{"history"}},
	{"a job behind a named one passes it", batched(func(b batchLog, t *Target) {
		b.firstIsNamed(t)
		b.again(1, 1, 5500*ms)
	}), []string{"order"}},
	{"an ordered batch is back to front", batched(func(b batchLog, t *Target) {
		t.Ordered, *b.entry(0), *b.entry(1) = true, *b.entry(1), *b.entry(0)
		b.entry(0).Place, b.entry(1).Place = 0, 1
	}), []string{"order"}},
}
