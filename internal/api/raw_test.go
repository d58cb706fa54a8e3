package api_test

import (
	"testing"
	"time"
)

const rawRoute = "/v1/targets/email/jobs"

func TestRawRouteKeepsBytesAndContentType(t *testing.T) {
	t.Parallel()
	c := start(t)
	for _, tt := range []struct{ body, sent, stored string }{
		{"\x89PNG\r\n\x00\xff", "image/png", "image/png"},
		{"\ufeff{not json", "application/json", "application/json"},
		{"delay=1h&a=b", "application/x-www-form-urlencoded", "application/x-www-form-urlencoded"},
		{"{}\n{}\n", "application/x-ndjson", "application/x-ndjson"},
		{"x", "", "application/octet-stream"},
		{"", "text/plain", "text/plain"},
	} {
		receipt := c.receipt("/v1/targets/EMAIL/jobs", tt.body, "Content-Type", tt.sent)
		body, contentType := c.body(receipt.ID)
		equal(t, "body", body, tt.body)
		equal(t, "content type", contentType, tt.stored)
		equal(t, "state", receipt.State, "ready")
	}
	c.receipt(rawRoute, "\x1f\x8b", "Content-Encoding", "gzip")
	equal(t, "jobs that pass the encoding on", c.Count(countJobs+` where headers = '{"Content-Encoding": "gzip"}'`), 1)
}

func TestRawRouteTakesOptionsFromTheQuery(t *testing.T) {
	t.Parallel()
	c := start(t)
	j := c.Job(c.receipt(rawRoute+"?delay=10m&priority=-3&key=null&idempotency_key=a%2Bb&max_attempts=2", "x").ID)
	equal(t, "delay", j.NextAttemptAt.Sub(j.CreatedAt), 10*time.Minute)
	equal(t, "priority", j.Priority, -3)
	equal(t, "keys", *j.Key+" "+*j.IdempotencyKey, "null a+b")
	equal(t, "max_attempts", *j.MaxAttempts, 2)
	c.receipt(rawRoute+"?run_at=2030-01-31T09:00:00%2B02:00", "x")
	unescaped := c.Job(c.receipt(rawRoute+"?run_at=2030-01-31T09:00:00+02:00", "x").ID)
	equal(t, "a + left unescaped", unescaped.RunAt.Format(time.RFC3339), "2030-01-31T07:00:00Z")

	for query, detail := range map[string]string{
		"dealy=1":         `dealy: is an unknown field; did you mean "delay"?`,
		"target=other":    "target: is an unknown field",
		"delay=1&delay=2": "delay: is given twice",
		"priority=":       `priority: must be a whole number, not ""`,
		"key=%ff":         "key: is not valid UTF-8",
		"on_dead=nobody":  "on_dead: there is no target",
	} {
		c.refuses(422, detail, post, rawRoute+"?"+query, "x")
	}
	c.refuses(400, "the query string can't be read", post, rawRoute+"?key=100%", "x")
	c.refuses(422, "Content-Encoding: is not valid UTF-8", post, rawRoute, "x", "Content-Encoding", "\xff")
}
