//go:build unix

package chaos

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// finishLater reports on an attempt that is about to get a 202, as its script says. Some reports
// come before that answer, and some after the attempt has run out of time. The result is filled in by the round's end.
func (r *round) finishLater(j received, token string, limit time.Duration) *check.Report {
	report, verb, after := &check.Report{Completes: j.entry.Attempt > j.script.Fails}, "/fail", j.script.Work
	if report.Completes {
		verb = "/complete"
	}
	switch {
	case j.script.Job%25 == 0 && j.entry.Attempt == 1:
		after = limit + limit/2
	case j.script.Job%3 == 0:
		after = 0
	default:
		after *= 4
	}
	r.reporting.Add(1)
	go func() {
		defer r.reporting.Add(-1)
		r.sleep(after)
		report.Start = r.clock.now()
		answer := r.callAs(token, apis, http.MethodPost, "/v1/jobs/"+j.entry.ID+verb, "", http.StatusOK, http.StatusConflict)
		report.End, report.Status = r.clock.now(), answer.Status
	}()
	return report
}

// watchWaits waits for jobs that have just had a request.
func (r *round) watchWaits() {
	const asked = 300 * time.Millisecond
	for {
		select {
		case <-r.ctx.Done():
			return
		case request := <-r.receiver.answered:
			start := r.clock.now()
			reading := r.readJob(apis, request.ID+"?wait="+asked.String())
			r.waits.add(check.Wait{Job: request.Job, Span: check.Span{Start: start, End: r.clock.now()}, Asked: asked, Finished: reading.Finished()})
			if reading.Finished() {
				r.sightings.add(check.Sighting{Job: request.Job, Reading: reading})
			}
		}
	}
}
