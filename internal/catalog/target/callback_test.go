package target_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// hook is never called.
const hook = "https://app.example.com/hook"

type callbacks struct {
	OnSuccess string `json:"on_success"`
	OnDead    string `json:"on_dead"`
}

func refuses(t *testing.T, c *sluicetest.Cluster, status int, detail, method, path, body string) {
	t.Helper()
	if got := sluicetest.Decode[struct{ Detail string }](t, c.Call(status, method, path, body)).Detail; !strings.HasPrefix(got, detail) {
		t.Errorf("%s %s %s:\n got %s\nwant %s", method, path, body, got, detail)
	}
}

func TestPutAndPatchSetCallbacks(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	c.Target("report", hook, "")
	c.Target("work", hook, `"on_dead": "work"`)
	for _, tt := range []struct {
		method, body string
		want         callbacks
	}{
		{http.MethodPatch, `{"on_success": "Report"}`, callbacks{"report", "work"}},
		{http.MethodPatch, `{"on_dead": null}`, callbacks{"report", ""}},
		{http.MethodPut, `{"url": "` + hook + `", "on_dead": "REPORT"}`, callbacks{"", "report"}},
		{http.MethodPut, `{"url": "` + hook + `"}`, callbacks{}},
	} {
		c.Call(200, tt.method, "/v1/targets/work", tt.body)
		if got := sluicetest.Decode[callbacks](t, c.Call(200, http.MethodGet, "/v1/targets/work", "")); got != tt.want {
			t.Errorf("%s %s: got %+v, want %+v", tt.method, tt.body, got, tt.want)
		}
	}
}

func TestCallbackMustNameATargetThatCanTakeIt(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	for _, name := range []string{"work", "gone"} {
		c.Target(name, hook, "")
	}
	c.Call(204, http.MethodDelete, "/v1/targets/gone", "")
	c.Enqueue(`{"url": "` + hook + `"}`)
	before := c.Call(200, http.MethodGet, "/v1/targets", "").Body
	for value, detail := range map[string]string{
		`"nobody"`:                     `there is no target "nobody"`,
		`"gone"`:                       `there is no target "gone"`,
		`"auto:https:app.example.com"`: "can't be an automatic target",
		`"` + hook + `"`:               "must be a target's name, not an address",
		`""`:                           "is empty; write null",
		`["work"]`:                     "must be a string",
	} {
		for _, field := range []string{"on_success", "on_dead"} {
			body := `{"url": "` + hook + `", "timeout": 1, "` + field + `": ` + value + `}`
			refuses(t, c, 422, field+": "+detail, http.MethodPut, "/v1/targets/new", body)
			refuses(t, c, 422, field+": "+detail, http.MethodPut, "/v1/targets/work", body)
			refuses(t, c, 422, field+": "+detail, http.MethodPatch, "/v1/targets/work", body)
		}
	}
	if after := c.Call(200, http.MethodGet, "/v1/targets", "").Body; after != before {
		t.Errorf("the targets went from %s to %s", before, after)
	}
}

func TestDeleteIsRefusedWhileAnotherTargetSendsCallbacks(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	c.Target("work", hook, "")
	for _, field := range []string{"on_success", "on_dead"} {
		c.Target("report", hook, `"`+field+`": "report"`)
		c.Call(200, http.MethodPatch, "/v1/targets/work", `{"`+field+`": "report"}`)
		refuses(t, c, 409, `target "report" takes the callbacks of target "work"`, http.MethodDelete, "/v1/targets/report", "")
		c.Call(200, http.MethodPatch, "/v1/targets/work", `{"`+field+`": null}`)
		// Its own callbacks don't keep it.
		c.Call(204, http.MethodDelete, "/v1/targets/report", "")
	}

	c.Target("report", hook, "")
	c.Call(200, http.MethodPatch, "/v1/targets/work", `{"on_dead": "report"}`)
	c.Call(204, http.MethodDelete, "/v1/targets/report?force=true", "")
	// The name that is left behind doesn't stand in the way of other changes.
	c.Call(200, http.MethodPatch, "/v1/targets/work", `{"concurrency": 1}`)
}
