package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/console"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestEveryRouteNeedsASessionAndEveryActionItsProof(t *testing.T) {
	t.Parallel()
	v := visit(t)
	other := signIn(t, v.Cluster)
	// This one began and ended on another API.
	ended := signIn(t, sluicetest.NewOn(t, v.DatabaseURL))
	ended.post(http.StatusSeeOther, "/console/sign-out")
	v.Target("t", hook, "")
	id := v.Enqueue(`{"target": "t"}`)
	e := echo.New()
	console.Mount(e, console.Config{Pool: v.DB})
	open := regexp.MustCompile(`^/console(/assets/.*|/sign-in|/sign-out)?$`)
	for _, route := range e.Routes() {
		if open.MatchString(route.Path) {
			continue
		}
		path := strings.NewReplacer(":name", "t", ":id", id).Replace(route.Path)
		if route.Method == http.MethodGet {
			for _, cookie := range []string{"", ended.cookie} {
				answer := v.send(http.StatusSeeOther, route.Method, path, "", "Cookie", cookie)
				if got, want := answer.Header.Get("Location"), "/console/sign-in?back="+url.QueryEscape(path); got != want {
					t.Errorf("%s led to %s, want %s", path, got, want)
				}
			}
			continue
		}
		own := "form_token=" + v.token
		says(t, v.send(http.StatusForbidden, route.Method, path, own, "Cookie", ""), "Your session has ended")
		says(t, v.send(http.StatusForbidden, route.Method, path, own, "Cookie", ended.cookie), "Your session has ended")
		says(t, v.send(http.StatusForbidden, route.Method, path, ""), "not from your present session")
		says(t, v.send(http.StatusForbidden, route.Method, path+"?"+own, "form_token="+other.token), "not from your present session")
		says(t, v.send(http.StatusForbidden, route.Method, path, own, "Sec-Fetch-Site", "same-site"), "came from another site")
		says(t, v.send(http.StatusForbidden, route.Method, path, own, "Origin", "http://other.example"), "came from another site")
	}
	if state := v.Job(id).State; state != "ready" || v.Count("select count(*) from sluice.targets where paused") != 0 {
		t.Errorf("a refused form took effect: the job is %s", state)
	}
	v.send(http.StatusForbidden, http.MethodPost, "/console/sign-out", "", "Sec-Fetch-Site", "cross-site")
	v.send(http.StatusSeeOther, http.MethodPost, "/console/sign-out", "ticket=99999999999.a.b", "Cookie", "sluice_session=99999999999.a.b")
	if n := v.Count("select (select count(*) from sluice.sign_outs) + (select count(*) from sluice.form_receipts)"); n != 1 {
		t.Errorf("there are %d rows, and only the one sign-out should have made one", n)
	}
	// The cookie opens nothing but the console.
	v.send(http.StatusUnauthorized, http.MethodGet, "/v1/targets", "")
}

func TestOnlyAnAdminTokenSignsIn(t *testing.T) {
	t.Parallel()
	v := visit(t)
	for _, token := range []string{"", sluicetest.EnqueueToken, sluicetest.MetricsToken, sluicetest.AdminToken + "x"} {
		if answer := v.post(http.StatusForbidden, "/console/sign-in", "token", token); answer.Header.Get("Set-Cookie") != "" {
			t.Errorf("%q got a cookie", token)
		}
	}
	form := "token=+" + sluicetest.AdminToken + "%0A"
	v.send(http.StatusForbidden, http.MethodPost, "/console/sign-in", form, "Sec-Fetch-Site", "cross-site")
	for scheme, secure := range map[string]bool{"http": false, "https": true} {
		answer := v.send(http.StatusSeeOther, http.MethodPost, "/console/sign-in", form, "X-Forwarded-Proto", scheme)
		cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != secure ||
			strings.Contains(cookie.Value, sluicetest.AdminToken) {
			t.Errorf("over %s the cookie is %v (%v)", scheme, cookie, err)
		}
	}
}

func TestASessionHoldsWhereverItsTokenDoes(t *testing.T) {
	t.Parallel()
	v := visit(t)
	const newer = "SLUICE_ADMIN_TOKENS=a-newer-admin-token"
	for setting, want := range map[string]int{newer + "," + sluicetest.AdminToken: http.StatusOK, newer: http.StatusSeeOther} {
		there := *v
		there.Cluster = sluicetest.NewOn(t, v.DatabaseURL, setting)
		there.get(want, "/")
	}
}

func TestASignOutWhileTheDatabaseIsAwayCanBeFinishedLater(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	v := signIn(t, sluicetest.NewOn(t, proxy.URL()))
	proxy.Cut()
	page := v.post(http.StatusServiceUnavailable, "/console/sign-out")
	says(t, page, "Signed out of this browser only")
	if !strings.Contains(page.Header.Get("Set-Cookie"), "Max-Age=0") {
		t.Errorf("the cookie stays: %v", page.Header)
	}
	proxy.Restore()
	cookieless := *v
	cookieless.cookie = ""
	pgtest.Eventually(t, "the sign-out to be stored", func() bool {
		answer, err := v.Try(http.MethodPost, "/console/sign-out", formOf(fieldsOf(page)...).Encode(), cookieless.headers()...)
		return err == nil && answer.Status == http.StatusSeeOther
	})
	v.get(http.StatusSeeOther, "/console/targets")
}

func TestNoPageIsShownWhileSignOutsCantBeRead(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.lock("sign_outs")
	if page := v.get(http.StatusServiceUnavailable, "/"); strings.Contains(page.Body, "Throughput") {
		t.Error("it shows figures")
	}
}

func TestOnlyPeopleGetAPageForAWrongAddress(t *testing.T) {
	t.Parallel()
	v := visit(t)
	for _, c := range []struct{ path, accept, want string }{
		{"/console/nothing", "*/*", "text/html"}, {"/targets", "text/html,*/*", "text/html"},
		{"/targets", "*/*", "application/problem+json"}, {"/v1/nothing", "text/html,*/*", "application/problem+json"},
	} {
		if got := v.send(http.StatusNotFound, http.MethodGet, c.path, "", "Accept",
			c.accept).Header.Get("Content-Type"); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s for %s: got %s", c.path, c.accept, got)
		}
	}
}

func TestSigningInLeadsOnlyToTheConsole(t *testing.T) {
	t.Parallel()
	v := visit(t)
	for back, want := range map[string]string{
		"/console/jobs?key=a%26b":            "/console/jobs?key=a%26b",
		"https://other.example/console/jobs": "/console/jobs",
		"//other.example":                    "/",
		`/\other.example`:                    "/",
		"/console/..//other.example":         "/",
		"/console/%2e%2e/%2fother.example":   "/",
		"javascript:alert(1)":                "/",
		"/v1/targets":                        "/",
		"/console/jobs\r\nX-A: b":            "/",
	} {
		if got := v.post(http.StatusSeeOther, "/console/sign-in", "token", sluicetest.AdminToken, "back",
			back).Header.Get("Location"); got != want {
			t.Errorf("%q led to %q, want %q", back, got, want)
		}
	}
}

func TestPagesAllowOnlyTheirOwnFilesAndShowNoSecret(t *testing.T) {
	t.Parallel()
	v := visit(t)
	v.Target("t", "https://ada:hunter2@app.example.com/hook", `"headers": {"X-Key": "hunter2"}`)
	id := v.Enqueue(`{"target": "t", "headers": {"X-Job": "hunter2"}, "body_text": "<script>", "content_type": "text/html"}`)
	v.Call(http.StatusCreated, http.MethodPut, "/v1/schedules/s", `{"cron": "@daily", "job": {"target": "t", "headers": {"X-Job": "hunter2"}}}`)
	v.Call(http.StatusCreated, http.MethodPut, "/v1/schedules/u",
		`{"cron": "@daily", "job": {"url": "https://ada:hunter2@app.example.com/hook"}}`)
	bare := v.Enqueue(`{"url": "https://ada:hunter2@app.example.com/hook"}`)
	for _, path := range []string{
		"/", "/console/targets", "/console/targets/t", "/console/targets/t/edit", "/console/jobs",
		"/console/jobs/" + id, "/console/jobs/" + bare, "/console/schedules",
	} {
		page := v.get(http.StatusOK, path)
		policy := page.Header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") ||
			page.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s has the headers %v", path, page.Header)
		}
		if strings.Contains(page.Body, "hunter2") || strings.Contains(page.Body, "whsec_") {
			t.Errorf("%s shows a secret", path)
		}
	}
	body := v.get(http.StatusOK, "/console/jobs/"+id+"/body")
	if body.Body != "<script>" || body.Header.Get("Content-Type") != "application/octet-stream" ||
		!strings.HasPrefix(body.Header.Get("Content-Disposition"), "attachment") {
		t.Errorf("the body came as %v", body)
	}
}
