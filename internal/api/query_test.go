package api_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
)

func TestEveryRouteRefusesAnUnknownQueryParameter(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Token("email", "read", "*")
	id := c.Enqueue(email(`"body": 1`))
	for _, route := range api.New(api.Config{Pool: c.DB}).Routes() {
		if strings.HasPrefix(route.Path, "/v1/") {
			c.refuses(422, "colour: is ", route.Method, pathParameter.ReplaceAllString(strings.Replace(route.Path, ":id", id, 1), "email")+"?colour=5", "")
		}
	}
	c.refuses(422, `stat: is an unknown field; did you mean "state"?`, get, "/v1/jobs?stat=dead", "")
	c.refuses(401, "send a valid token", get, "/v1/health?wait=5", "", "Authorization", "")
}

// The limit's message shows that the value was not parsed: each would get another from its parser, or pass.
func TestEveryFieldOfAJobHasALength(t *testing.T) {
	t.Parallel()
	c := start(t)
	for limit, fields := range map[string]string{
		"100":  "delay run_at priority max_attempts expires_in expires_at timeout debounce_max",
		"255":  "target method content_type key idempotency_key parent on_success on_dead debounce_key",
		"8192": "url",
	} {
		for field := range strings.FieldsSeq(fields) {
			want := field + ": is longer than " + limit + " bytes"
			c.refuses(422, want, post, "/v1/jobs", `{"`+field+`": "`+strings.Repeat("1s", 50_000)+`"}`)
			if field != "target" && field != "content_type" {
				c.refuses(422, want, post, rawRoute+"?"+field+"="+strings.Repeat("0", 8193), "")
			}
		}
	}
	c.refuses(422, "delay: is longer than 100 bytes", post, "/v1/jobs", email(`"delay": 0.`+strings.Repeat("0", 100)))
	c.refuses(422, "headers.A: is longer than 16384 bytes", post, "/v1/jobs", email(`"headers": {"A": "`+strings.Repeat("x", 16385)+`"}`))
	for _, header := range []string{"Idempotency-Key", "Content-Type", "Content-Encoding"} {
		c.refuses(422, header+": is longer than 255 bytes", post, rawRoute, "", header, strings.Repeat("x", 256))
	}
	c.refuses(422, "cursor: is longer than 512 bytes", get, "/v1/targets?cursor="+strings.Repeat("x", 513), "")
	c.Enqueue(email(`"key": "` + strings.Repeat(`\u006b`, 255) + `"`))
}
