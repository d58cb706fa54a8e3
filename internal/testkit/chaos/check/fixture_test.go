package check

import (
	"net/http"
	"strconv"
	"time"
)

const ms = time.Millisecond

// The jobs of soundLog that the tests change.
const (
	plain = iota
	retried
	gone
	rolledBack
)

// soundLog keeps every rule. Its first jobs are sent by d1 at 10 s, to a target that takes one request at a time.
// From 0 to 20 s both d1 and d2 also finish a job of another target every 100 ms, which shows their writes landing.
func soundLog() *Log {
	l := &Log{Lease: 3 * time.Second, Grace: time.Second, Targets: []Target{{Name: "one", Concurrency: 1}, {Name: "wide", Concurrency: 64}}}
	l.deliver("one", "d1", 10_000*ms, http.StatusOK)
	l.deliver("one", "d1", 10_100*ms, http.StatusInternalServerError, http.StatusOK)
	l.deliver("one", "d1", 10_300*ms, http.StatusGone)
	l.Jobs = append(l.Jobs, Job{ID: "undone", Target: "one", MaxAttempts: 3})
	for at := time.Duration(0); at < 20*time.Second; at += 100 * ms {
		l.deliver("wide", "d1", at+ms, http.StatusOK)
		l.deliver("wide", "d2", at+ms, http.StatusOK)
	}
	l.Sightings = []Sighting{{plain, l.Jobs[plain].Final}}
	return l
}

// deliver adds a finished job whose attempts come 100 ms apart and take 10 ms. It returns the last.
func (l *Log) deliver(target, sender string, at time.Duration, statuses ...int) *Request {
	j := Job{ID: "job" + strconv.Itoa(len(l.Jobs)), Target: target, MaxAttempts: 3, Accepted: true, Enqueue: Span{at - ms, at}}
	for i, status := range statuses {
		l.Requests = append(l.Requests, Request{
			Job: len(l.Jobs), ID: j.ID, Target: target, Attempt: i + 1, Sender: sender, Loaded: at, Span: Span{at, at + 10*ms}, Status: status,
		})
		attempt := Attempt{Number: i + 1, Status: status}
		j.Final = Reading{State: j.stateAfter(&l.Requests[len(l.Requests)-1]), FinishedAt: at + 20*ms, Attempts: append(j.Final.Attempts, attempt)}
		at += 100 * ms
	}
	l.Jobs = append(l.Jobs, j)
	return &l.Requests[len(l.Requests)-1]
}

// first is the first request of the job plain, from 10.00 to 10.01 s.
func (l *Log) first() *Request { return &l.Requests[0] }

// resend has d2 send the job plain again at 14 s, and finish it.
func (l *Log) resend() {
	again := *l.first()
	again.Sender, again.Loaded, again.Span = "d2", 14_000*ms, Span{14_000 * ms, 14_010 * ms}
	l.Requests = append(l.Requests, again)
	l.Jobs[plain].Final.FinishedAt = 14_020 * ms
	l.Sightings = nil
}

func (l *Log) fault(kind Kind, victim string, start, end time.Duration) {
	l.Faults = append(l.Faults, Fault{kind, victim, Span{start, end}})
}
