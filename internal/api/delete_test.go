package api_test

import (
	"fmt"
	"testing"
)

func TestDeletedTargetIsLikeOneThatNeverWas(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Target("gone", hook, otherSettings)
	c.Call(200, post, "/v1/targets/gone/pause", "")
	secret := c.secret("gone")
	c.Call(204, del, "/v1/targets/gone", "")
	equal(t, "secrets kept", c.Count(`select count(*) from sluice.targets t where name = 'gone' and t::text ~ 'hush|whsec_'`), 0)

	for _, name := range []string{"gone", "never"} {
		for _, route := range [][2]string{{get, ""}, {patch, ""}, {del, ""}, {post, "/pause"}, {post, "/resume"}, {get, "/secret"}, {post, "/secret/rotate"}} {
			c.refuses(404, `there is no target "`+name+`"`, route[0], "/v1/targets/"+name+route[1], "{}")
		}
		c.refuses(404, `target: there is no target "`+name+`"`, post, "/v1/targets/"+name+"/jobs", "x")
		c.refuses(422, `target: there is no target "`+name+`"`, post, "/v1/jobs", `{"target": "`+name+`"}`)
	}
	equal(t, "made again", c.Call(201, put, "/v1/targets/gone", `{"url": "`+hook+`"}`).Body, shown("gone", hook, defaultSettings))
	equal(t, "has its old secret", c.secret("gone") == secret, false)
}

func TestDeleteIsRefusedWhileJobsAreUnfinished(t *testing.T) {
	t.Parallel()
	c := start(t)
	id := c.Enqueue(email(`"delay": "1d"`))
	const detail = `target "email" has unfinished jobs; wait for them, or add ?force=true`
	c.refuses(409, detail, del, "/v1/targets/email", "")
	c.refuses(409, detail, del, "/v1/targets/email?force=false", "")
	c.refuses(422, `force: must be true or false, not "1"`, del, "/v1/targets/email?force=1", "")
	equal(t, "state", c.Job(id).State, "scheduled")

	c.exec("update sluice.queue set owner = 1, claim = 1")
	equal(t, "state", c.Job(id).State, "running")
	c.refuses(409, detail, del, "/v1/targets/email", "")
}

func TestForcedDeleteCancelsEveryJobAndFreesItsKey(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.Target("other", hook, "")
	bystander := c.Enqueue(`{"target": "other", "idempotency_key": "k0"}`)
	// More than one transaction cancels, in many lanes.
	ids := c.EnqueueMany(2100, func(i int) string {
		return email(fmt.Sprintf(`"idempotency_key": "k%d", "key": "%.*s", "priority": %d, "delay": %d`, i, i%3, "ab", i%201-100, i%7))
	})
	c.Call(204, del, "/v1/targets/email?force=true", "")

	equal(t, "canceled", c.Count("select count(*) from sluice.finished where state = 'canceled'"), len(ids))
	equal(t, "keys", c.Count("select count(*) from sluice.idempotency_keys"), 1)
	equal(t, "bystander", c.Job(bystander).State, "ready")
	if j := c.Job(ids[0]); j.State != "canceled" || j.FinishedAt == nil || j.NextAttemptAt != nil {
		t.Errorf("a canceled job reads %+v", j.Summary)
	}
	c.Target("email", hook, "")
	equal(t, "duplicate", c.receipt("/v1/jobs", email(`"idempotency_key": "k0", "body": "other"`)).Duplicate, false)
}
