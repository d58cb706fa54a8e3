package api_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func (c cluster) selected(query, param string) (text string) {
	c.t.Helper()
	if err := c.DB.QueryRow(c.t.Context(), query, param).Scan(&text); err != nil {
		c.t.Fatalf("%s: %v", query, err)
	}
	return text
}

func TestNewIDsShowNeitherCountNorOrder(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Call(201, put, "/v1/schedules/s", `{"cron": "@yearly", "job": {"target": "email"}}`)
	ids := c.EnqueueMany(1000, func(int) string { return email(`"on_dead": "email"`) })

	// With a fair coin, any of these is outside 400 to 600 less than once in fifty million runs.
	var ones [64]int
	rises := 0
	for i, id := range ids {
		head, _ := strconv.ParseUint(id[4:20], 16, 64) // A failure gives 0, which shows.
		for bit := range ones {
			ones[bit] += int(head >> bit & 1)
		}
		if i > 0 && id > ids[i-1] {
			rises++
		}
	}
	if counts := append(ones[:], rises); slices.Min(counts) < 400 || slices.Max(counts) > 600 {
		t.Errorf("of 1,000 ids, %d rise, and each bit is set in %v", rises, ones)
	}

	c.Execute("select sluice.end_jobs(array[min(job_id)], 'dead') from sluice.queue")
	for door, id := range map[string]string{
		"SQL":        c.selected("select sluice.enqueue($1)", "email"),
		"a schedule": c.selected("select job from sluice.run_schedule($1)", "s"),
		"a callback": sluicetest.Decode[jobList](t, c.Call(200, get, "/v1/jobs?parent="+ids[0], "")).Items[0].ID,
	} {
		if strings.HasPrefix(id, "job_0000000000") || c.Job(id).ID != id {
			t.Errorf("%s made the id %s", door, id)
		}
	}

	// Without the key, the nonce gives nothing away.
	c.Execute("update sluice.id_key set key = 'another'")
	c.refuses(404, "there is no job", get, "/v1/jobs/"+ids[1], "")
}

func TestStoredIDsKeepWorkingAndEveryWayGivesTheSameID(t *testing.T) {
	t.Parallel()
	c := start(t)
	receiver := sluicetest.NewReceiver(t, nil)
	c.Target("hook", receiver.URL, "")
	old := c.selected(`select id from sluice.insert_jobs(array[$1], null, null, null, null, '{x}', null, null, null, null, '{k}', null, null, null)`, "hook")
	equal(t, "an id of the first release", old[:20], "job_0000000000000001")
	equal(t, "its duplicate", c.Enqueue(`{"target": "hook", "body_text": "x", "idempotency_key": "k"}`), old)
	ids := []string{old, c.Enqueue(`{"target": "hook", "body_text": "x"}`)}

	c.Dispatcher()
	got := receiver.Await(2)
	for _, id := range ids {
		body, _ := c.body(id)
		equal(t, "body", body, "x")
		equal(t, "sent as webhook-id", got[0].ID == id || got[1].ID == id, true)
		equal(t, "by the first release's dispatchers", c.selected("select sluice.job_ref(id, nonce) from sluice.jobs where right(nonce::text, 12) = $1", id[40:]), id)
	}
}

func TestAShortIDIsForAdminsAlone(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.EnqueueMany(26, func(int) string { return email(`"body": 1`) })[25]
	child := c.Enqueue(email(`"parent": "` + id + `"`))
	short := c.Job(id).ShortID
	equal(t, "the short id", short, "1a-"+id[44:])

	equal(t, "found", c.Job("%20"+strings.ToUpper(short)).ID, id)
	equal(t, "its body", c.Call(200, get, "/v1/jobs/"+short+"/body", "").Body, "1")
	equal(t, "its child", sluicetest.Decode[jobList](t, c.Call(200, get, "/v1/jobs?parent="+short, "")).Items[0].ID, child)
	c.refuses(404, "there is no job", get, "/v1/jobs/19-"+id[44:], "")

	token := []string{"Authorization", "Bearer " + sluicetest.EnqueueToken}
	c.refuses(404, "there is no job", get, "/v1/jobs/"+short, "", token...)
	c.refuses(404, "there is no job", post, "/v1/jobs/"+short+"/cancel", "", token...)
	equal(t, "an enqueue token sees", sluicetest.Decode[job.Job](t, c.Call(200, get, "/v1/jobs/"+id, "", token...)).ShortID, "")
	equal(t, "canceled", c.act("cancel", short).State, "canceled")
}
