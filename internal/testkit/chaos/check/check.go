// Package check judges a round of the fault harness. It is a pure function of the round's [Log].
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Slack is how late a process may be to notice something. The harness logs any longer pause as a Stall.
const Slack = 400 * time.Millisecond

// rules are all that must hold.
var rules = []struct {
	name  string
	check func(*evidence, complain)
}{
	{"ends", acceptedJobsEnd},
	{"not running", nothingStaysRunning},
	{"rollback", rolledBackJobsAreNotSent},
	{"stored once", jobsAreStoredOnce},
	{"not early", delaysAreKept},
	{"stays finished", finishedJobsStayFinished},
	{"last claim", theLastClaimDecides},
	{"callbacks", eachEndHasOneCallback},
	{"history", historyMatchesTheTarget},
	{"concurrency", concurrencyIsNeverPassed},
	{"lets go", aLostLeaseClosesItsRequests},
	{"key concurrency", keyConcurrencyIsNeverPassed},
	{"rate", ratesAreNeverPassed},
	{"order", orderedKeysKeepTheirOrder},
	{"repeats", repeatsHaveACause},
	{"batch", batchesKeepTheirLimits},
	{"named", namedJobsAreNotDone},
	{"expiry", nothingStartsAfterItsExpiry},
	{"debounce", onlyTheLastOfADebounceKeyIsSent},
	{"snooze", aSnoozeIsKeptAndUsesNoAttempt},
	{"timeout", aJobsTimeoutEndsItsRequests},
	{"token", onlyTheOpenAttemptIsSettled},
	{"kept slot", aJobKeepsItsSlotUntilItIsSettled},
	{"priority", priorityCountsAcrossKeys},
	{"wait", aWaitLastsUntilItsJobEnds},
}

// complain reports that a rule is broken, and by which job.
type complain func(job int, format string, args ...any)

// Violation is one breach of a rule.
type Violation struct {
	Rule   string
	Job    int
	Detail string
}

// Run returns every breach in the log, and the round's figures.
func Run(log *Log) (violations []Violation, figures Figures) {
	e := newEvidence(log)
	for _, rule := range rules {
		rule.check(e, func(job int, format string, args ...any) {
			violations = append(violations, Violation{rule.name, job, fmt.Sprintf(format, args...)})
		})
	}
	return violations, e.figures()
}

// evidence is a Log with its indexes.
type evidence struct {
	*Log
	// sent has each job's requests in the order of their claims. That is not the order
	// of arrival: a frozen dispatcher may send a job after another has finished it.
	sent [][]*Request
	// toTarget has each request once: a batch is there as the entry of its first job.
	toTarget map[string][]*Request
	senders  map[string]*sender
}

func newEvidence(log *Log) *evidence {
	e := &evidence{Log: log, sent: make([][]*Request, len(log.Jobs)), toTarget: map[string][]*Request{}}
	for i := range log.Requests {
		r := &log.Requests[i]
		e.sent[r.Job] = append(e.sent[r.Job], r)
		if r.Place == 0 {
			e.toTarget[r.Target] = append(e.toTarget[r.Target], r)
		}
	}
	for _, requests := range e.sent {
		slices.SortFunc(requests, func(a, b *Request) int { return cmp.Compare(a.Loaded, b.Loaded) })
	}
	e.senders = e.findSenders()
	return e
}

// Story tells all that the log has on one job, for whoever must explain a violation.
func (l *Log) Story(job int) string {
	var story strings.Builder
	fmt.Fprintf(&story, "%+v", l.Jobs[job])
	for _, r := range l.Requests {
		if r.Job == job {
			fmt.Fprintf(&story, "\n  %+v %+v", r, r.Report)
		}
	}
	return story.String()
}
