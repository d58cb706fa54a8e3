package target_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestAuthIsCheckedAndMerged(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	c.Target("t", "https://example.com", "")
	for _, step := range []struct {
		status      int
		patch, want string
	}{
		{422, `{"auth": {}}`, "auth: needs a type"},
		{422, `{"auth": {"type": "basic"}}`, "auth: needs a type"},
		{422, `{"auth": "google_oidc"}`, "auth: must be an object"},
		{422, `{"auth": {"type": "google_oidc", "region": "eu-west-1"}}`, "takes an audience, and no region"},
		{422, `{"auth": {"type": "aws_sigv4"}}`, "needs a region"},
		{422, `{"auth": {"type": "aws_sigv4", "region": "example.com/"}}`, "auth.region: must be a name such as"},
		{200, `{"auth": {"type": "google_oidc", "audience": "a"}}`, `{"type":"google_oidc","audience":"a"}`},
		{200, `{"auth": {"type": "aws_sigv4", "region": "eu-west-1"}}`, `{"type":"aws_sigv4","region":"eu-west-1","service":"lambda"}`},
		{200, `{"auth": {"service": "execute-api"}}`, `{"type":"aws_sigv4","region":"eu-west-1","service":"execute-api"}`},
		{422, `{"headers": {"authorization": "x"}}`, "Authorization can't be set beside"},
		{200, `{"auth": null}`, ""},
	} {
		got := sluicetest.Decode[struct {
			Detail string
			Auth   json.RawMessage
		}](t, c.Call(step.status, "PATCH", "/v1/targets/t", step.patch))
		if string(got.Auth) != step.want && (step.status == 200 || !strings.Contains(got.Detail, step.want)) {
			t.Errorf("%s: got %s%s, want %s", step.patch, got.Auth, got.Detail, step.want)
		}
	}

	const google = `"auth": {"type": "google_oidc"}`
	c.Call(422, "PUT", "/v1/targets/auto:https:example.com", "{"+google+"}")
	c.Call(422, "POST", "/v1/jobs", `{"target": "t", `+google+"}")
	c.Call(403, "PATCH", "/v1/targets/t", "{"+google+"}", "Authorization", "Bearer "+sluicetest.EnqueueToken)
}

func TestDefaultAudience(t *testing.T) {
	t.Parallel()
	const functions = "https://europe-west1-shop.cloudfunctions.net"
	for _, tt := range []struct{ targetURL, jobURL, want string }{
		{"https://Worker-abc-ew.a.run.app:443/jobs?x=1", "", "https://worker-abc-ew.a.run.app"},
		{"https://canary-2---worker-abc-ew.a.run.app/jobs", "", "https://worker-abc-ew.a.run.app"},
		{"https://a---b.example.com/jobs", "/other", "https://a---b.example.com"},
		{functions + "/sendMail", "", functions + "/sendMail"},
		{functions + "/sendMail/welcome?to=a/b", "", functions + "/sendMail"},
		{functions, "/resize?size=2", functions + "/resize"},
		{functions + "?to=/a", "", functions},
	} {
		to := target.Target{Name: "t"}
		to.URL, to.AllowOverrides = tt.targetURL, true
		_, address, err := to.Endpoint("", tt.jobURL)
		if got := to.Audience(address); got != tt.want || err != nil {
			t.Errorf("%s and %q: got %s, %v; want %s", tt.targetURL, tt.jobURL, got, err, tt.want)
		}
	}
}

func TestEndpointReadsURLsAsTheyWereTyped(t *testing.T) {
	t.Parallel()
	const origin = "https://xn--bcher-kva.example"
	to := target.Target{Name: "t"}
	to.URL, to.AllowOverrides = origin+"/a%2Fb/é/hook", true
	for jobURL, want := range map[string]string{
		"c%2Fd/café?city=Zürich":          origin + "/a%2Fb/%C3%A9/c%2Fd/caf%C3%A9?city=Z%C3%BCrich",
		"/a%2Fb|c":                        origin + "/a%2Fb%7Cc",
		"https://Bücher.example/x":        origin + "/x",
		"//me:p%2Fw@bücher.example/x":     "https://me:p%2Fw@xn--bcher-kva.example/x",
		"https://bucher.example/x":        "",
		"https://bücher.example@b.test/x": "",
	} {
		if _, got, err := to.Endpoint("", jobURL); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", jobURL, got, err, want)
		}
	}
}
