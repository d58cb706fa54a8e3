package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestAJobShowsWhatTimeHasDoneToIt(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.Target("t", sluicetest.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 0 {
			w.Header().Set("Sluice-Snooze", "1h")
		}
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, "<b>later</b>")
	}).URL, `"finish_later": "1h", "max_age": "2d", "max_response": "8KiB", "priority_scope": "target"`)
	const debounced = `{"target": "t", "debounce_key": "<b>k", "debounce_max": "3h", "delay": "1h", "timeout": "2s"}`
	first, second := v.Enqueue(debounced), v.Enqueue(debounced)
	expired, parked := v.Enqueue(`{"target": "t", "expires_at": "2020-01-01T00:00:00Z"}`), v.Enqueue(`{"target": "t"}`)
	snoozed := v.Enqueue(`{"target": "t", "body": 1}`)
	v.Dispatcher()
	v.AwaitCount(2, "select count(*) from sluice.finished")
	v.AwaitCount(2, "select count(*) from sluice.attempts")

	page := func(id string) sluicetest.Answer { return v.get(200, "/console/jobs/"+id) }
	says(t, page(first), "Replaced by a later job", "Replaced by "+v.Job(second).ShortID)
	says(t, page(second), "Debounce key <b>k Debounced for At most 3h Timeout 2s", "Expires ")
	says(t, page(expired), "dead expired", "Expired ", "Expires 2020-01-01")
	says(t, page(parked), "To be finished by")
	says(t, page(snoozed), "not counted", "snoozed for 1h", "Download the response")
	says(t, v.get(200, "/console/jobs"), "canceled replaced by a later job", "dead expired", "running finishes later")
	says(t, v.get(200, "/console/targets/t"), "Longest age 2d Finish later 1h Response kept 8KiB Priority counts within the target")
	if got := v.get(200, "/console/jobs/"+snoozed+"/response"); got.Body != "<b>later</b>" || got.Header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("the response is %q, with %v", got.Body, got.Header)
	}

	move := "/console/jobs/" + second + "/reschedule"
	says(t, v.follow(v.post(303, move, "when", " 2031-01-31T09:00:00Z")), "was rescheduled", "Due at 2031-01-31 09:00")
	says(t, v.follow(v.post(303, move, "when", "90m")), "was rescheduled")
	says(t, v.post(422, move, "when", "soon"), "is not a duration")
	says(t, v.post(422, move, "when", "2031-31-31"), "run_at: ")
}
