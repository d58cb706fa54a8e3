package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const nightly = "/v1/schedules/nightly"

func (c cluster) schedule(status int, method, path, body string) schedule.Schedule {
	c.t.Helper()
	return sluicetest.Decode[schedule.Schedule](c.t, c.Call(status, method, path, body))
}

func scheduled(cron, job string) string { return fmt.Sprintf(`{"cron": %q, "job": %s}`, cron, job) }

func TestAScheduleCanBeReadAndPutBack(t *testing.T) {
	t.Parallel()
	c := start(t, sluicetest.NoKey)
	const body = "{ \"b\": 1.50,\n\t\"b\": \"<\\u00e9é\\ud800>\", \"job\":null }"
	made := c.Call(201, put, "/v1/schedules/nightly", `{"cron": " 0  2 * * *\n", "timezone": "Asia/Tokyo", "job": `+
		email(`"key": null, "headers": {"X-Token": "hush"}, "body": `+body)+`}`)
	next := sluicetest.Decode[schedule.Schedule](t, made).NextRunAt
	if wait := time.Until(*next); next.Format("15:04:05Z07") != "17:00:00Z" || wait < -time.Minute || wait > 24*time.Hour {
		t.Errorf("the next run is at %v", next)
	}
	want := `{"name":"nightly","cron":"0 2 * * *","timezone":"Asia/Tokyo","job":{"body":` + body + `,"headers":{"X-Token":"***"},"target":"email"},` +
		`"paused":false,"next_run_at":"` + next.Format(time.RFC3339) + `","last_run_at":null,"last_job":null,"last_error":null}`
	equal(t, "the answer", made.Body, want+"\n")
	equal(t, "GET", c.Call(200, get, "/v1/schedules/Nightly", "").Body, made.Body)
	equal(t, "the list", c.Call(200, get, "/v1/schedules", "").Body, `{"items":[`+want+`],"next":null}`+"\n")
	equal(t, "put back", c.Call(200, put, nightly, made.Body).Body, made.Body)
	c.Call(200, put, nightly, strings.Replace(made.Body, "X-Token", "x-token", 1))
	equal(t, "kept headers", c.Count(`select count(*) from sluice.schedules where headers = '{"x-token": "hush"}'`), 1)
	equal(t, "jobs left by the check", c.Count(countJobs), 0)

	c.Call(204, del, nightly, "")
	for _, route := range [][2]string{{get, ""}, {del, ""}, {post, "/pause"}, {post, "/resume"}} {
		c.refuses(404, `there is no schedule "nightly"`, route[0], nightly+route[1], "")
	}
	equal(t, "timers", c.Count("select count(*) from sluice.timers"), 0)
}

func TestOnlyANewTimetableOrAResumeMovesTheNextRun(t *testing.T) {
	t.Parallel()
	c := start(t)
	first := c.schedule(201, put, nightly, scheduled("@every 1d", email(`"body": 1`)))
	equal(t, "timezone", first.Timezone, "UTC")
	equal(t, "with another job", *c.schedule(200, put, nightly, scheduled("@every 1d", email(`"body": 2`))).NextRunAt, *first.NextRunAt)
	equal(t, "resumed while running", *c.schedule(200, post, nightly+"/resume", "").NextRunAt, *first.NextRunAt)
	sooner := c.schedule(200, put, nightly, scheduled("@every 1h", email(`"body": 2`)))
	equal(t, "sooner by", first.NextRunAt.Sub(*sooner.NextRunAt).Round(time.Hour), 23*time.Hour)

	for _, s := range []schedule.Schedule{
		c.schedule(200, post, nightly+"/pause", ""),
		c.schedule(200, post, nightly+"/pause", "{}"),
		c.schedule(200, put, nightly, `{"cron": "@every 2h", "paused": false, "job": {"target": "email"}}`),
	} {
		if !s.Paused || s.NextRunAt != nil {
			t.Errorf("not paused: %+v", s)
		}
	}
	resumed := c.schedule(200, post, nightly+"/resume", "")
	equal(t, "paused", resumed.Paused, false)
	equal(t, "resumed", resumed.NextRunAt.Sub(*sooner.NextRunAt).Round(time.Hour), time.Hour)
}

func TestBadSchedulesAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	c := start(t, "SLUICE_MAX_BODY=1024")
	good := scheduled("@daily", `{"target": "email"}`)
	before := c.Call(201, put, nightly, good).Body
	for job, detail := range map[string]string{
		`null`:                                    "job: is required",
		`[]`:                                      "job: must be an object",
		`{"body": 1}`:                             "job.target, job.url: give one of them",
		`{"target": "gone"}`:                      `job.target: there is no target "gone"`,
		`{"url": "ftp://x"}`:                      "job.url: must begin with http",
		email(`"bdy": 1`):                         `job.bdy: is an unknown field; did you mean "body"?`,
		email(`"priority": 101`):                  "job.priority: 101 is not between",
		email(`"delay": "-1s"`):                   "job.delay: must not be negative",
		email(`"on_dead": "gone"`):                "job.on_dead: there is no target",
		email(`"headers": {"Host": "x"}`):         `job.headers: "Host" is reserved`,
		email(`"headers": {"A": "***"}`):          "job.headers.A: *** keeps a stored value",
		email(`"run_at": "2030-01-01T00:00:00Z"`): "job.run_at: can't be given in a schedule",
		email(`"idempotency_key": "k"`):           "job.idempotency_key: can't be given in a schedule",
	} {
		c.refuses(422, detail, put, nightly, scheduled("@hourly", job))
		c.refuses(422, detail, put, "/v1/schedules/new", scheduled("@hourly", job))
	}
	c.refuses(413, "job.body_text: is 1025 bytes", put, nightly, scheduled("@hourly", email(`"body_text": "`+strings.Repeat("x", 1025)+`"`)))
	nested := func(depth int) string {
		return scheduled("@hourly", email(`"body": `+strings.Repeat("[", depth)+`"[{"`+strings.Repeat("]", depth)))
	}
	c.refuses(422, "job.body: is nested more than 64 deep", put, nightly, nested(65))
	c.Call(201, put, "/v1/schedules/deep", nested(64))
	c.Call(204, del, "/v1/schedules/deep", "")
	c.refuses(422, "cron: is required", put, nightly, `{"job": {"target": "email"}}`)
	c.refuses(422, "cron: never fires", put, nightly, scheduled("0 0 30 2 *", `{"target": "email"}`))
	c.refuses(422, `timezone: "Local" is not`, put, nightly, `{"cron": "@daily", "timezone": "Local"}`)
	c.refuses(422, `time_zone: is an unknown field; did you mean "timezone"?`, put, nightly, `{"time_zone": "UTC"}`)
	c.refuses(422, `name: "other" is not this schedule's`, put, nightly, `{"name": "other"}`)
	c.refuses(400, "the request body is empty", put, nightly, "")
	c.refuses(422, "name:", put, "/v1/schedules/a%20b", good)
	c.refuses(422, "name: can't begin with auto:", put, "/v1/schedules/auto:https:example.com", good)
	c.refuses(422, "force: is unknown", del, nightly+"?force=true", "")
	c.refuses(422, "until: is unknown", post, nightly+"/pause", `{"until": 1}`)
	c.refuses(422, "status: is an unknown field", get, "/v1/schedules?status=paused", "")
	for _, route := range [][2]string{{get, "/v1/schedules"}, {get, nightly}, {put, nightly}, {del, nightly}, {post, nightly + "/pause"}, {post, nightly + "/resume"}} {
		c.refuses(403, "", route[0], route[1], good, "Authorization", "Bearer "+sluicetest.EnqueueToken)
	}
	equal(t, "the schedule", c.Call(200, get, nightly, "").Body, before)
	equal(t, "schedules", c.Count("select count(*) from sluice.schedules"), 1)
}

func TestSchedulesComeInPagesOfBoundedSize(t *testing.T) {
	t.Parallel()
	c := start(t)
	pages := func(limit int) (names string) {
		for cursor := new(""); cursor != nil; names += "|" {
			page := sluicetest.Decode[struct {
				Items []struct{ Name string }
				Next  *string
			}](t, c.Call(200, get, fmt.Sprintf("/v1/schedules?limit=%d&cursor=%s", limit, *cursor), ""))
			for _, s := range page.Items {
				names += s.Name
			}
			cursor = page.Next
		}
		return names
	}
	equal(t, "no schedules", c.Call(200, get, "/v1/schedules", "").Body, `{"items":[],"next":null}`+"\n")
	for name := range strings.SplitSeq("fbdace", "") {
		c.Call(201, put, "/v1/schedules/"+name, scheduled("@daily", `{"target": "email"}`))
	}
	equal(t, "pages of 3", pages(3), "abc|def|")
	equal(t, "pages of 5", pages(5), "abcde|f|")
	c.exec(`update sluice.schedules set shown = convert_to('{"body":"' || repeat('x', 1 << 20) || '"}', 'UTF8') where name <= 'd'`)
	equal(t, "with large bodies", pages(100), "abcd|ef|")
}

func TestAScheduleCanBeMadePaused(t *testing.T) {
	t.Parallel()
	c := start(t)
	s := c.schedule(201, put, nightly, `{"cron": "@every 1s", "paused": true, "job": {"target": "email"}}`)
	if !s.Paused || s.NextRunAt != nil {
		t.Errorf("it is not paused: %+v", s)
	}
}
