package api_test

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestUnknownRoutesAndMethodsAreProblems(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.refuses(404, `there is no route "/v1/job"`, post, "/v1/job", "{}")
	c.refuses(404, `there is no route "/v1/targets/email/pause/now"`, post, "/v1/targets/email/pause/now", "")
	answer := c.refuses(405, "this route takes ", post, "/v1/targets/email", "{}")
	contains(t, answer.Header.Get("Allow"), "PUT", "PATCH")
}

func TestServerFaultIsLoggedAndNotShown(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.exec("alter table sluice.jobs add constraint broken check (false)")
	c.refuses(500, "the server failed; its log has the cause", post, "/v1/jobs", `{"target": "email"}`)
	c.API.WantLog("broken")
}

func TestOddInputAnywhereIsNeverTheServersFault(t *testing.T) {
	t.Parallel()
	c := start(t)
	check := func(method, path, body string, headers ...string) {
		t.Helper()
		answer, err := c.Try(method, path, body, headers...)
		unclear := answer.Status >= 400 && (!isProblem(t, answer, answer.Status, "") || len(answer.Body) > 1000 || !utf8.ValidString(answer.Body))
		if err != nil || answer.Status >= 500 || unclear {
			t.Errorf("%s %.100s %.100q %.100q: got %d %.300s (%v)", method, path, body, headers, answer.Status, answer.Body, err)
		}
	}
	long := strings.Repeat("é", 4000)

	places := map[string][]string{
		post: {`{"target": @}`, `{"url": @}`, email(`@: 1`), email(`"headers": {@: "a"}`), email(`"headers": {"a": @}`)},
		patch: {`{@: 1}`, `{"headers": {@: "a"}}`, `{"headers": {"a": @}}`, `{"retry": {@: 1}}`, `{"retry": {"give_up_on": [@]}}`,
			`{"retry": {"max_attempts": @}}`, `{"retry": {"min_backoff": @}}`},
	}
	options := strings.Fields("url method key idempotency_key parent priority max_attempts delay run_at")
	for _, field := range append(strings.Fields("body body_text body_base64 content_type headers"), options...) {
		places[post] = append(places[post], email(`"`+field+`": @`))
	}
	for field := range strings.FieldsSeq("url method headers timeout concurrency retry public_only secret name status") {
		places[patch] = append(places[patch], `{"`+field+`": @}`)
	}
	paths := map[string]string{post: "/v1/jobs", patch: "/v1/targets/email"}
	for _, value := range []string{
		`"a\u0000"`, `"\udc00"`, "\"\xff\"", `""`, `"` + long + `"`, `"'%s\\\"{,}"`, `[[]]`,
		"9223372036854775807", "-9223372036854775808", "1e999", strings.Repeat("9", 400),
	} {
		for method, bodies := range places {
			for _, body := range bodies {
				check(method, paths[method], strings.Replace(body, "@", value, 1))
			}
		}
	}
	check(post, "/v1/jobs", email(`"body": `+strings.Repeat("[", 20_000)))

	for _, text := range []string{"a\x00", "\xff", "%", "'\"\\", long, "99999999999999999999"} {
		escaped := url.QueryEscape(text)
		for _, path := range []string{"/v1/jobs/@", "/v1/targets/@", "/v1/targets/auto:http:@", "/v1/@", "/v1/targets?cursor=@", "/v1/targets?limit=@", "/v1/targets?@"} {
			check(get, strings.Replace(path, "@", escaped, 1), "")
		}
		check(post, "/v1/targets/"+escaped+"/jobs", "")
		for _, option := range options {
			check(post, rawRoute+"?"+option+"="+escaped, "")
		}
		for _, header := range []string{"Idempotency-Key", "Content-Type", "Content-Encoding", "Authorization"} {
			check(post, rawRoute, "", header, strings.TrimSuffix(text, "\x00"))
		}
	}
}

func TestTextThatTheDatabaseCannotEncodeIsRefused(t *testing.T) {
	t.Parallel()
	databaseURL := pgtest.Database(t)
	if _, err := sluicetest.Connect(t, databaseURL).Exec(t.Context(),
		"update pg_database set encoding = pg_char_to_encoding('LATIN1'), datctype = 'C', datcollate = 'C' where datname = current_database()"); err != nil {
		t.Fatal(err)
	}
	c := startOn(t, databaseURL)
	const detail = "a field has a character that the database's encoding lacks"
	c.refuses(422, detail, post, "/v1/jobs", email(`"key": "😀"`))
	c.refuses(422, detail, patch, "/v1/targets/email", `{"auth": {"type": "google_oidc", "audience": "😀"}}`)
	id := c.Enqueue(email(`"key": "é", "body": "😀"`))
	body, _ := c.body(id)
	equal(t, "key and body", *c.Job(id).Key+body, `é"😀"`)
}
