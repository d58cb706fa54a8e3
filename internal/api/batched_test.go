package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// batchOf returns a target's batch as GET shows it, or "" if it has none.
func (c cluster) batchOf(name string) string {
	c.t.Helper()
	return string(sluicetest.Decode[struct{ Batch json.RawMessage }](c.t, c.Call(200, get, "/v1/targets/"+name, "")).Batch)
}

func TestBatchIsSetAndMergedLikeOtherSettings(t *testing.T) {
	t.Parallel()
	c := start(t)
	const defaults = `{"max_jobs":100,"max_wait":"0s","max_bytes":"1MiB"}`
	// Each step begins where the last ended.
	for _, tt := range []struct{ method, members, want string }{
		{patch, `"batch": null`, ``},
		{patch, `"batch": {}`, defaults},
		{patch, `"batch": {"max_jobs": 1e4, "max_wait": 0.25}`, `{"max_jobs":10000,"max_wait":"250ms","max_bytes":"1MiB"}`},
		{patch, `"batch": {"max_bytes": "500 kB"}`, `{"max_jobs":10000,"max_wait":"250ms","max_bytes":"500000B"}`},
		{patch, `"timeout": 5`, `{"max_jobs":10000,"max_wait":"250ms","max_bytes":"500000B"}`},
		{patch, `"batch": {"max_jobs": null, "max_wait": null, "max_bytes": null}`, defaults},
		{put, `"batch": {"max_jobs": 1, "max_wait": "PT1H", "max_bytes": 1024}`, `{"max_jobs":1,"max_wait":"1h","max_bytes":"1KiB"}`},
		{put, `"batch": {"max_bytes": "32MiB"}`, `{"max_jobs":100,"max_wait":"0s","max_bytes":"32MiB"}`},
		{patch, `"batch": null`, ``},
		{patch, `"batch": {"max_wait": "0s"}`, defaults},
		{put, `"timeout": 5`, ``},
	} {
		answer := c.Call(200, tt.method, "/v1/targets/email", `{"url": "`+hook+`", `+tt.members+`}`).Body
		equal(t, tt.method+" "+tt.members, c.batchOf("email"), tt.want)
		equal(t, "put back", c.Call(200, put, "/v1/targets/email", answer).Body, answer)
	}
}

func TestBadBatchesAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	c := start(t)
	for _, tt := range []struct{ members, detail string }{
		{`"batch": true`, "batch: must be an object"},
		{`"batch": 100`, "batch: must be an object"},
		{`"batch": {"max_job": 1}`, `batch.max_job: is an unknown field; did you mean "max_jobs"?`},
		{`"batch": {"max_jobs": 0}`, "batch.max_jobs: 0 is not between 1 and 10000"},
		{`"batch": {"max_jobs": 10001}`, "batch.max_jobs: 10001 is not between 1 and 10000"},
		{`"batch": {"max_wait": "61m"}`, "batch.max_wait: 1h1m is not between 0s and 1h"},
		{`"batch": {"max_wait": "soon"}`, `batch.max_wait: "soon" is not a duration`},
		{`"batch": {"max_bytes": 1023}`, "batch.max_bytes: 1023B is not between 1KiB and 32MiB"},
		{`"batch": {"max_bytes": "33MiB"}`, "batch.max_bytes: 33MiB is not between 1KiB and 32MiB"},
		{`"batch": {"max_bytes": "1M"}`, `batch.max_bytes: "1M" is not a size; write 1MiB`},
		{`"batch": {"max_bytes": true}`, `batch.max_bytes: "true" is not a size`},
		{`"batch": {}, "allow_overrides": true`, "batch, allow_overrides: "},
		{`"batch": {}, "method": "GET"`, "batch, method: "},
		{`"batch": {}, "method": "head"`, "batch, method: "},
	} {
		body := `{"url": "` + hook + `", ` + tt.members + `}`
		c.refuses(422, tt.detail, patch, "/v1/targets/email", body)
		c.refuses(422, tt.detail, put, "/v1/targets/new", body)
	}
	c.refuses(422, "batch: each job of an automatic target", put, "/v1/targets/auto:https:example.com", `{"batch": {}}`)
	equal(t, "email", c.batchOf("email"), "")
	equal(t, "targets", c.Count("select count(*) from sluice.targets"), 1)

	c.Call(200, patch, "/v1/targets/email", `{"batch": {}}`)
	c.refuses(422, "batch, allow_overrides: ", patch, "/v1/targets/email", `{"allow_overrides": true}`)
}

func TestNoDoorGivesABatchedTargetAJobWithItsOwnRequest(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Call(200, patch, "/v1/targets/email", `{"batch": {}}`)
	const cause = `: target "email" sends batches`
	for _, tt := range []struct{ field, value, inSQL string }{
		{"url", `"/other"`, "'/other'"}, {"method", `"PUT"`, "'PUT'"}, {"headers", `{"X-A": "b"}`, `'{"X-A": "b"}'`},
	} {
		spec := email(`"` + tt.field + `": ` + tt.value)
		c.refuses(422, tt.field+cause, post, "/v1/jobs", spec)
		contains(t, c.Call(422, post, "/v1/jobs", array(email(`"body": 1`), spec)).Body, "sends batches", `"job":2`)
		c.refuses(422, "job."+tt.field+cause, put, "/v1/schedules/s", `{"cron": "@daily", "job": `+spec+`}`)
		_, err := c.DB.Exec(t.Context(), "select sluice.enqueue('email', "+tt.field+" => "+tt.inSQL+")")
		if db.Code(err) != "22023" || !strings.Contains(err.Error(), tt.field+cause) {
			t.Errorf("sluice.enqueue with %s: %v", tt.field, err)
		}
	}
	// A raw job passes its encoding on as a header.
	c.refuses(422, "headers"+cause, post, rawRoute, "\x1f\x8b", "Content-Encoding", "gzip")
	equal(t, "stored", c.Count(countJobs)+c.Count("select count(*) from sluice.schedules"), 0)

	c.receipt("/v1/jobs", email(`"headers": {}`), "traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	c.receipt(rawRoute, "\x89PNG", "Content-Type", "image/png")
	c.exec("select sluice.enqueue('email', headers => '{}')")
	c.Call(201, put, "/v1/schedules/s", `{"cron": "@daily", "job": `+email(`"headers": {}`)+`}`)
}
