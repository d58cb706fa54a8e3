package api_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestEachRouteTakesOnlyItsKindsOfToken(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(`{"target": "email"}`)
	const admin, enqueue, metrics = sluicetest.AdminToken, sluicetest.EnqueueToken, sluicetest.MetricsToken
	needs := map[string]string{admin: "a token that can ", enqueue: "a token that can enqueue", metrics: "a metrics token"}
	for _, route := range []struct {
		method, path, body, least string
		status                    int
	}{
		{post, "/v1/jobs", `{"target": "email"}`, enqueue, 202},
		{post, "/v1/targets/email/jobs", "x", enqueue, 202},
		{get, "/v1/jobs/" + id, "", enqueue, 200},
		{get, "/v1/jobs/" + id + "/body", "", admin, 200},
		{get, "/v1/jobs", "", admin, 200},
		{post, "/v1/jobs/" + id + "/retry", "", admin, 200},
		{post, "/v1/jobs/job_0/cancel", "", enqueue, 404},
		{post, "/v1/jobs/retry", `{"state": "dead"}`, admin, 200},
		{post, "/v1/jobs/cancel", `{"state": "running"}`, admin, 200},
		{get, "/v1/targets", "", admin, 200},
		{get, "/v1/targets/email", "", admin, 200},
		{put, "/v1/targets/email", `{"url": "` + hook + `"}`, admin, 200},
		{patch, "/v1/targets/email", "{}", admin, 200},
		{post, "/v1/targets/email/pause", "", admin, 200},
		{post, "/v1/targets/email/resume", "", admin, 200},
		{get, "/v1/targets/email/secret", "", admin, 200},
		{post, "/v1/targets/email/secret/rotate", "", admin, 200},
		{del, "/v1/targets/email?force=true", "", admin, 204},
		{get, "/metrics", "", metrics, 200},
	} {
		for _, header := range []string{"", "Bearer", "Bearer " + admin + "x", "Bearer " + admin[1:], "Basic " + admin, admin} {
			answer := c.refuses(401, "send a valid token", route.method, route.path, route.body, "Authorization", header)
			equal(t, "WWW-Authenticate", answer.Header.Get("WWW-Authenticate"), "Bearer")
		}
		for _, token := range []string{metrics, enqueue, admin} {
			if token == admin || token == route.least {
				c.Call(route.status, route.method, route.path, route.body, "Authorization", "bearer  "+token)
			} else {
				c.refuses(403, "this needs "+needs[route.least], route.method, route.path, route.body, "Authorization", "Bearer "+token)
			}
		}
	}
}

func TestEnqueueTokenSeesOnlyIDStateAndTimes(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(email(`"key": "tenant", "headers": {"X-Token": "hush"}, "body": 1`))
	answer := c.Call(200, get, "/v1/jobs/"+id, "", "Authorization", "Bearer "+sluicetest.EnqueueToken)
	names := slices.Sorted(maps.Keys(sluicetest.Decode[map[string]json.RawMessage](t, answer)))
	equal(t, "fields", strings.Join(names, " "), "created_at finished_at id next_attempt_at state")
}

func TestEveryListedTokenWorks(t *testing.T) {
	t.Parallel()
	c := start(t, "SLUICE_ENQUEUE_TOKENS=the-outgoing-token, the-incoming-token")
	for _, token := range []string{"the-outgoing-token", "the-incoming-token"} {
		c.Call(202, post, "/v1/jobs", `{"target": "email"}`, "Authorization", "Bearer "+token)
	}
}
