package check

import (
	"net/http"
	"time"
)

// keyed adds a job of the key "k" for each time, to a target with these limits. The jobs are enqueued a millisecond apart.
func keyed(limits Target, change func(*Log, []Job), times ...time.Duration) func(*Log) {
	return func(l *Log) {
		limits.Name, limits.Concurrency = "keyed", 64
		l.Targets = append(l.Targets, limits)
		for i, at := range times {
			l.deliver("keyed", "d1", at, http.StatusOK).Key = "k"
			j := &l.Jobs[len(l.Jobs)-1]
			j.Key, j.Enqueue = "k", Span{time.Duration(i) * ms, time.Duration(i) * ms}
		}
		if change != nil {
			change(l, l.Jobs[len(l.Jobs)-len(times):])
		}
	}
}

var flowCases = []planted{
	{"a key at its limit", keyed(Target{KeyConcurrency: 2}, nil, 100*ms, 101*ms, 110*ms), nil},
	{"a key over its limit", keyed(Target{KeyConcurrency: 2}, nil, 100*ms, 101*ms, 102*ms), []string{"key concurrency"}},
	{"an ordered key has two open", keyed(Target{Ordered: true}, nil, 100*ms, 101*ms), []string{"key concurrency"}},

	{"a burst and then the rate", keyed(Target{Rate: Rate{1, 2}}, nil, 5000*ms, 5000*ms, 5700*ms, 7000*ms), nil},
	{"a second burst", keyed(Target{Rate: Rate{1, 2}}, nil, 5000*ms, 5000*ms, 6000*ms, 6000*ms), []string{"rate"}},
	{"a key's rate is passed", keyed(Target{KeyRate: Rate{1, 1}}, nil, 5000*ms, 5500*ms), []string{"rate"}},
	{"a frozen sender's request comes late", keyed(Target{Rate: Rate{1, 1}}, func(l *Log, _ []Job) {
		l.fault(Freeze, "d1", 5400*ms, 5500*ms)
	}, 5000*ms, 5500*ms), nil},

	{"in order", keyed(Target{Ordered: true}, nil, 100*ms, 200*ms), nil},
	{"out of order", keyed(Target{Ordered: true}, nil, 200*ms, 100*ms), []string{"order"}},
	{"out of a batch's order", keyed(Target{Ordered: true}, func(_ *Log, jobs []Job) {
		jobs[1].Enqueue = jobs[0].Enqueue
	}, 200*ms, 100*ms), []string{"order"}},
	{"either order of enqueues that overlap", keyed(Target{Ordered: true}, func(_ *Log, jobs []Job) {
		jobs[0].Enqueue.End = 50 * ms
	}, 200*ms, 100*ms), nil},
}
