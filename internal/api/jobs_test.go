package api_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestOneJobGetsOneReceiptWhateverTheContentType(t *testing.T) {
	t.Parallel()
	c := start(t)
	receipt := regexp.MustCompile(`^\{"id":"job_[0-9a-f]{48}","state":"ready","duplicate":false,"next_attempt_at":"[^"]+Z"\}\n$`)
	for _, contentType := range []string{"", "application/json", "application/x-www-form-urlencoded", "text/plain; charset=latin1"} {
		for _, mark := range []string{"", "\ufeff"} {
			if got := c.Call(202, post, "/v1/jobs", mark+`{"target": "email"}`+"\r\n", "Content-Type", contentType).Body; !receipt.MatchString(got) {
				t.Errorf("as %q: got %s", contentType, got)
			}
		}
	}
}

func TestBatchGetsItsReceiptsInOrder(t *testing.T) {
	t.Parallel()
	c := start(t)
	one, two := email(`"body": 0`), email(`"body": 1`)
	for _, tt := range []struct {
		name, contentType, body string
		jobs                    int
	}{
		{"array", "", array(one, two), 2},
		{"array of one", "", array(one), 1},
		{"empty array", "", "[]", 0},
		{"lines", "application/x-ndjson", one + "\n" + two + "\n", 2},
		{"one line", "Application/X-NDJSON; charset=utf-8", one, 1},
		{"lines seen from the text", "application/json", "\ufeff" + one + "\r\n\r\n" + two, 2},
	} {
		answer := c.Call(202, post, "/v1/jobs", tt.body, "Content-Type", tt.contentType)
		contains(t, answer.Body, `{"items":[`)
		items := receipts(t, answer)
		equal(t, tt.name, len(items), tt.jobs)
		for i, item := range items {
			body, _ := c.body(item.ID)
			equal(t, tt.name, body, fmt.Sprint(i))
		}
	}
}

func TestBodyIsStoredByteForByte(t *testing.T) {
	t.Parallel()
	c := start(t)
	const jsonType, textType, bytesType = "application/json", "text/plain; charset=utf-8", "application/octet-stream"
	type test struct{ members, body, contentType string }
	tests := []test{
		{`"body_text": "é\n\u0000\ud83d\ude00"`, "é\n\x00😀", textType},
		{`"body_text": "<a/>", "content_type": "text/xml"`, "<a/>", "text/xml"},
		{`"body_text": ""`, "", textType},
		{`"body_base64": "AP/+/w=="`, "\x00\xff\xfe\xff", bytesType},
		{`"body_base64": "AP_-_w"`, "\x00\xff\xfe\xff", bytesType},
		{`"content_type": "image/png", "body_base64": "AP/+\n/w==\n"`, "\x00\xff\xfe\xff", "image/png"},
		{`"body": {}, "content_type": "application/ld+json"`, "{}", "application/ld+json"},
		{`"body": 1, "body_text": null, "body_base64": null, "content_type": null`, "1", jsonType},
		{`"key": "no body"`, "", bytesType},
	}
	for _, body := range []string{
		`{"b":1, "a":2,"a":3,"h":"<&>","id":3889108265204450031}`, "[\r\n\t1.0, 1e999, -0 ]", `"\u0000 \ud800 \u00e9 é \/"`, `null`, `""`,
	} {
		tests = append(tests, test{`"body":  ` + body + ` `, body, jsonType})
	}
	batch := c.EnqueueMany(len(tests), func(i int) string { return email(tests[i].members) })
	for i, tt := range tests {
		for _, id := range []string{batch[i], c.Enqueue(email(tt.members))} {
			body, contentType := c.body(id)
			equal(t, tt.members, body, tt.body)
			equal(t, tt.members, contentType, tt.contentType)
		}
	}
}

func TestBodyIsServedAsADownloadNeverAPage(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(email(`"body_text": "<script></script>", "content_type": "text/html"`))
	header := c.Call(200, get, "/v1/jobs/"+id+"/body", "").Header
	contains(t, header.Get("Content-Disposition"), "attachment")
	contains(t, header.Get("Content-Security-Policy"), "sandbox")
	equal(t, "X-Content-Type-Options", header.Get("X-Content-Type-Options"), "nosniff")
}

func TestJobShowsItsOptions(t *testing.T) {
	t.Parallel()
	c := start(t)
	parent := c.Enqueue(email(`"url": null, "method": null, "headers": null, "delay": null, "run_at": null, "priority": null,
		"key": null, "idempotency_key": null, "max_attempts": null, "parent": null, "on_success": null, "on_dead": null`))
	contains(t, c.Call(200, get, "/v1/jobs/"+parent, "").Body,
		`"finished_at":null,"short_id":"1-`+parent[44:]+`","target":"email","body_size":0,"priority":0,"waiting_for":"dispatcher","attempts":[],"history":[]}`)

	id := c.Enqueue(email(`"body": [1], "headers": {"X-Token": "hush"}, "priority": -100, "key": "é&", "idempotency_key": "i",
		"max_attempts": 3.0, "parent": "` + parent + `"`))
	contains(t, c.Call(200, get, "/v1/jobs/"+id, "").Body, `{"id":"`+id+`","state":"ready"`,
		`"target":"email","headers":{"X-Token":"***"},"content_type":"application/json","body_size":3,"priority":-100,`+
			`"key":"é&","idempotency_key":"i","max_attempts":3,"parent":"`+parent+`","waiting_for":"dispatcher","attempts":[],"history":[]}`)
}

func TestJobIsFoundOnlyByItsWholeID(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(`{"target": "email"}`)
	for _, guess := range []string{"1", id[:20], id[:20] + strings.Repeat("0", 32), id + "00", id[4:], "job_" + strings.Repeat("f", 48)} {
		c.refuses(404, `there is no job "`+guess+`"`, get, "/v1/jobs/"+guess, "")
		c.refuses(404, `there is no job "`+guess+`"`, get, "/v1/jobs/"+guess+"/body", "")
	}
}

func TestDelayAndRunAtSetWhenAJobIsDue(t *testing.T) {
	t.Parallel()
	c := start(t)
	for members, want := range map[string]time.Duration{
		`"delay": "1h30m"`: 90 * time.Minute, `"delay": 600.25`: 600250 * time.Millisecond, `"delay": "300"`: 5 * time.Minute,
		`"delay": "3653d"`: 3653 * 24 * time.Hour, `"delay": 0`: 0, `"run_at": "2001-01-01T00:00:00Z"`: 0, `"run_at": "0000-01-01T00:00:00+14:00"`: 0,
	} {
		receipt := c.receipt("/v1/jobs", email(members))
		j := c.Job(receipt.ID)
		equal(t, members, j.NextAttemptAt.Sub(j.CreatedAt), want)
		equal(t, members, receipt.State, map[bool]string{true: "ready", false: "scheduled"}[want == 0])
		equal(t, members, j.State, receipt.State)
	}
	day := fmt.Sprint(time.Now().Year()+2, "-01-31")
	for given, want := range map[string]string{
		day + "T09:00:00Z":           "T09:00:00Z",
		day + " 11:00:00+02":         "T09:00:00Z",
		day + "T03:30:00.25-05:30":   "T09:00:00.25Z",
		day + "T09:00:00.000000001Z": "T09:00:00.000001Z",
	} {
		id := c.Enqueue(email(`"run_at": "` + given + `"`))
		contains(t, c.Call(200, get, "/v1/jobs/"+id, "").Body, `"next_attempt_at":"`+day+want+`"`, `"run_at":"`+day+want+`"`)
	}
}

func TestAnswersUseUTC(t *testing.T) {
	t.Parallel()
	c := startOn(t, pgtest.Database(t)+"&timezone=Asia/Tokyo&datestyle=German")
	c.Target("near", sluicetest.NewReceiver(t, nil).URL, "")
	waiting, done := c.Enqueue(`{"target": "near", "delay": "1d"}`), c.Enqueue(`{"target": "near"}`)
	c.Dispatcher()
	c.Await(done, "succeeded")
	for _, id := range []string{waiting, done} {
		answer := c.Call(200, get, "/v1/jobs/"+id, "").Body
		equal(t, answer, len(regexp.MustCompile(`_at":"[-\d]+T[:.\d]+Z"`).FindAllString(answer, -1)), 3)
	}
}

func TestOverridesNeedPermissionAndKeepTheOrigin(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.refuses(422, `url: target "email" does not allow overrides; set allow_overrides`, post, "/v1/jobs", email(`"url": "/a"`))
	c.refuses(422, `job 2: method: target "email" does not allow overrides`, post, "/v1/jobs", array(email(`"body": 1`), email(`"method": "PUT"`)))
	c.refuses(422, `url: target "email" does not allow overrides`, post, "/v1/targets/email/jobs?url=/a", "")

	c.Call(200, patch, "/v1/targets/email", `{"allow_overrides": true}`)
	for _, url := range []string{"/a", "a/b:c", "../a", "?a=b:c", "//app.example.com/a", "HTTPS://APP.example.com:443/a"} {
		j := c.Job(c.Enqueue(email(`"method": "get", "url": "` + url + `"`)))
		equal(t, "job", j.Target+" "+*j.Method+" "+*j.URL, "email GET "+url)
	}
	for _, url := range []string{
		"https://example.org/", "//example.org", "///example.org", "http://app.example.com/", "https://app.example.com:444/",
		"https://app.example.com.example.org/", "https:example.org", "mailto:a", ":a",
	} {
		c.refuses(422, `url: must keep the scheme, host and port of target "email"`, post, "/v1/jobs", email(`"url": "`+url+`"`))
	}
}

func TestOnlyAWellFormedTraceparentIsKept(t *testing.T) {
	t.Parallel()
	c := start(t)
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for _, header := range []string{trace, "nonsense\xff"} {
		c.Call(202, post, "/v1/jobs", array(copies(2, `{"target": "email"}`)...), "Traceparent", header)
	}
	equal(t, "kept", c.Count(countJobs+" where traceparent = '"+trace+"'"), 2)
	equal(t, "dropped", c.Count(countJobs+" where traceparent is null"), 2)
}

func TestBadJobIsNamedAndStoresNothingOfItsBatch(t *testing.T) {
	t.Parallel()
	c := start(t)
	good, long := email(`"idempotency_key": "good"`), strings.Repeat("é", 128)
	for _, tt := range []struct{ job, detail string }{
		{`{}`, "target, url: give one of them"},
		{`"email"`, "expected a JSON object, not a string"},
		{`{"target": "emails"}`, `target: there is no target "emails"`},
		{`{"target": 1}`, "target: must be a string, not a number"},
		{`{"target": "https://example.com/?key=hush"}`, "target: must be a target's name; give an address as url"},
		{`{"url": "/hook"}`, "url: must begin with http:// or https://"},
		{`{"Target": "email"}`, `Target: is an unknown field; did you mean "target"?`},
		{email(`"runAt": 1`), `runAt: is an unknown field; did you mean "run_at"?`},
		{email(`"payload": 1`), `payload: is an unknown field; the nearest is "delay", out of body, body_base64, `},
		{email(`"body": 1, "body": 2`), "body: is given twice"},
		{email(`"body": null, "body_text": ""`), "body_text: can't be given with body"},
		{email(`"body_text": {}`), "body_text: must be a string, not an object"},
		{email(`"body_text": "\ud800"`), `body_text: has a \u escape that is half of a surrogate pair`},
		{email(`"body_base64": "a b"`), "body_base64: is not base64"},
		{email(`"content_type": "a\r\nb: c"`), "content_type: must be 1 to 255 printable ASCII characters"},
		{email(`"headers": {"Webhook-Id": "1"}`), `headers: "Webhook-Id" is reserved`},
		{email(`"headers": {"A": 1}`), "headers.A: must be a string, not a number"},
		{email(`"headers": {"\ud800": ""}`), `headers: a name has a \u escape that is half of a surrogate pair`},
		{email(`"delay": "5 mins"`), `delay: "5 mins" is not a duration; write "5m" or 300`},
		{email(`"delay": -1`), "delay: must not be negative"},
		{email(`"delay": "3654d"`), "delay: must be at most 10 years"},
		{email(`"delay": 1, "run_at": "2030-01-31T09:00:00Z"`), "delay, run_at: give one of them, not both"},
		{email(`"run_at": "2030-01-31T09:00:00"`), `run_at: "2030-01-31T09:00:00" is ambiguous without an offset`},
		{email(`"run_at": 1896080400`), `run_at: must be a time such as "2030-01-31T09:00:00Z", not a number`},
		{email(`"run_at": "9999-12-31T23:59:59Z"`), "run_at: must be at most 10 years ahead"},
		{email(`"priority": 101`), "priority: 101 is not between -100 and 100"},
		{email(`"priority": "1"`), "priority: must be a whole number, not a string"},
		{email(`"priority": 1e400`), "priority: is far too large"},
		{email(`"key": "` + long + `"`), "key: is longer than 255 bytes"},
		{email(`"key": "a\u0000"`), "key: has a NUL character"},
		{email(`"idempotency_key": "` + long + `"`), "idempotency_key: is longer than 255 bytes"},
		{email(`"idempotency_key": ""`), "idempotency_key: is empty"},
		{email(`"max_attempts": 0`), "max_attempts: 0 is not between 1 and 10000"},
		{email(`"parent": "7"`), `parent: "7" is not a job id`},
		{email(`"on_success": ""`), `on_success: there is no target ""`},
		{email(`"on_dead": "https://example.com/?secret"`), "on_dead: must be a target's name, not an address"},
	} {
		c.refuses(422, tt.detail, post, "/v1/jobs", tt.job)
		c.refuses(422, "job 2: "+tt.detail, post, "/v1/jobs", array(good, tt.job, good))
		c.refuses(422, "job 3: "+tt.detail, post, "/v1/jobs", good+"\n"+good+"\n"+tt.job)
	}
	c.refuses(422, "job 200: target: there is no", post, "/v1/jobs", array(append(copies(199, good), `{"target": "x"}`)...))
	c.refuses(422, "delay: is an unknown field", post, "/v1/jobs?delay=1", good)
	equal(t, "rows", c.Count("select ("+countJobs+") + (select count(*) from sluice.idempotency_keys)"), 0)
}

func TestUnreadableRequestIsPlacedAndStoresNothing(t *testing.T) {
	t.Parallel()
	c := start(t)
	const good = `{"target":"email"}`
	for body, detail := range map[string]string{
		"":                              "the request body is empty",
		"\ufeff \n":                     "the request body is empty",
		"target=email":                  "invalid JSON at line 1, column 1: a word without quotes",
		"[" + good + ",]":               "invalid JSON at line 1, column 20: invalid character ',' at start of value; remove the comma",
		"[" + good:                      "invalid JSON at line 1, column 20: the text ends before",
		"[" + good + "]\n" + good:       "invalid JSON at line 2, column 1: more text follows",
		good + "\n" + `{"target":`:      "job 2: invalid JSON at line 2, column 11: the text ends before",
		email(`"key": "caf` + "\xe9\""): "invalid JSON at line 1, column 32: the text is not UTF-8",
	} {
		c.refuses(400, detail, post, "/v1/jobs", body)
	}
	c.refuses(400, `Content-Encoding: "gzip" is not supported`, post, "/v1/jobs", good, "Content-Encoding", "gzip")
	equal(t, "jobs", c.Count(countJobs), 0)
}
