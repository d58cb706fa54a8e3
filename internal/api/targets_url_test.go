package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// basic is the Authorization for the user ada with the password hush@1.
const basic = "Basic YWRhOmh1c2hAMQ=="

func withLogin(address string) string { return strings.Replace(address, "//", "//ada:hush%401@", 1) }

func TestAPasswordInATargetsURL(t *testing.T) {
	t.Parallel()
	c := start(t)
	const path, login = "/v1/targets/email", `{"url": "https://ada:hush%401@a.example/x"}`
	stored := func() string {
		found, err := target.NewStore(sluicetest.Catalog(c.t, c.DB)).Get(t.Context(), "email")
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(found.URL, " ", found.Headers)
	}
	shown := c.Call(200, put, path, login).Body
	contains(t, shown, `"url":"https://a.example/x"`, `"headers":{"Authorization":"***"}`)

	const kept = " map[Authorization:" + basic + "]"
	for _, change := range []struct{ method, body, want string }{
		{put, shown, "https://a.example/x" + kept},
		{patch, `{"timeout": "5s"}`, "https://a.example/x" + kept},
		{patch, `{"url": "https://A.example:443/y"}`, "https://A.example:443/y" + kept},
		{patch, `{"url": "https://b.example/x"}`, "https://b.example/x map[]"},
		{patch, `{"url": "http://a.example/x"}`, "http://a.example/x map[]"},
		{patch, `{"url": "https://b.example", "headers": {"authorization": "Bearer 1"}}`, "https://b.example map[authorization:Bearer 1]"},
		{put, `{"headers": {"authorization": "***"}, "url": "https://a:b@b.example"}`, "https://b.example map[Authorization:Basic YTpi]"},
		{put, `{"url": "https://a.example/x"}`, "https://a.example/x map[]"},
	} {
		c.Call(200, put, path, login)
		c.Call(200, put, path, shown)
		c.Call(200, change.method, path, change.body)
		equal(t, change.body, stored(), change.want)
	}

	c.Call(200, put, path, login)
	for body, want := range map[string]string{
		strings.Replace(shown, "a.example", "b.example", 1):                                      "headers: Authorization holds the password that came with the url at https://a.example",
		`{"url": "https://ada:hush@a.example", "headers": {"AUTHORIZATION": "b"}}`:               "url: has a user name or password, and headers has",
		`{"url": "https://ada:hush@a.example", "auth": {"type": "aws_sigv4", "region": "eu-1"}}`: "url: can't have a user name or password beside aws_sigv4",
		`{"url": "https://ada:hush/1@a.example"}`:                                                "url: seems to have a /",
	} {
		if answer := c.refuses(422, want, put, path, body); strings.Contains(answer.Body, "hush") {
			t.Errorf("the answer has the password: %s", answer.Body)
		}
	}
	c.refuses(422, "url: an automatic target has no user", put, "/v1/targets/auto:https:a.example", `{"url": "https://a:b@a.example"}`)

	// A header that the user set is the user's to move.
	c.Call(200, patch, path, `{"headers": {"Authorization": "Bearer 1"}}`)
	c.Call(200, patch, path, `{"url": "https://b.example"}`)
	equal(t, "a header of its own", stored(), "https://b.example map[Authorization:Bearer 1]")
}

func TestURLsAsTypedMakeNoDifferenceToADocument(t *testing.T) {
	t.Parallel()
	c := start(t)
	const typed = "https://bücher.example/a%2Fb/café?city=Zürich"
	document := fmt.Sprintf(`{"targets": {"a": {"url": %q}, "old": {"url": "https://a.example/é"}},
		"schedules": {"a": {"cron": "@daily", "timezone": "europe/oslo", "job": {"url": %[1]q}}}}`, withLogin(typed))
	c.Call(200, post, "/v1/apply", document)
	contains(t, c.Call(200, get, "/v1/targets/a", "").Body, `"url":"https://xn--bcher-kva.example/a%2Fb/caf%C3%A9?city=Z%C3%BCrich"`)
	contains(t, c.Call(200, get, "/v1/schedules/a", "").Body, `"timezone":"Europe/Oslo"`)
	// The previous release stored a url as typed.
	c.exec(`update sluice.targets set settings = settings || '{"url": "https://a.example/é"}' where name = 'old'`)
	equal(t, "unchanged", strings.Count(c.Call(200, post, "/v1/apply", document).Body, `"unchanged"`), 3)
	contains(t, c.Call(200, post, "/v1/apply", strings.ReplaceAll(document, "hush", "other")).Body, `"fields":["headers"]`, `"fields":["job"]`)
}

func TestPasswordsInURLsAreSentAndNeverShown(t *testing.T) {
	t.Parallel()
	c := start(t)
	r := sluicetest.NewReceiver(t, nil)
	c.Target("a", withLogin(r.URL), "")
	c.Enqueue(`{"target": "a"}`)

	const path = "/v1/schedules/a"
	shown := c.Call(201, put, path, `{"cron": "@daily", "job": {"url": "`+withLogin(r.URL)+`/x"}}`).Body
	contains(t, shown, `"job":{"url":"`+strings.Replace(r.URL, "//", "//***@", 1)+`/x"}`)
	equal(t, "put back", c.Call(200, put, path, shown).Body, shown)
	c.refuses(422, "job.url: *** keeps a stored", put, path, `{"cron": "@daily", "job": {"url": "https://***@b.example/x"}}`)
	c.refuses(422, "job.url: has a user name or password, and", put, path, `{"cron": "@daily", "job": {"url": "https://a:b@b.example", "headers": {"authorization": "c"}}}`)
	c.exec("update sluice.timers set next_run_at = now(), due_at = now()")
	c.Dispatcher()
	for _, sent := range r.Await(2) {
		equal(t, sent.URI, sent.Header.Get("Authorization"), basic)
	}
	for _, list := range []string{"targets", "schedules", "jobs"} {
		if body := c.Call(200, get, "/v1/"+list, "").Body; strings.Contains(body, "hush") || strings.Contains(body, basic) {
			t.Errorf("the %s show the password: %s", list, body)
		}
	}
}

func TestHeaderNamesKeepTheirSpelling(t *testing.T) {
	t.Parallel()
	c := start(t)
	contains(t, c.Call(200, patch, "/v1/targets/email", `{"headers": {"shopToken": "1", "x-a": "2"}}`).Body, `{"shopToken":"***","x-a":"***"}`)
	contains(t, c.Call(200, patch, "/v1/targets/email", `{"headers": {"X-A": "***"}}`).Body, `{"X-A":"***","shopToken":"***"}`)
}
