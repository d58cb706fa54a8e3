package cli_test

import (
	"strings"
	"testing"
)

func TestTokensAuditFiguresAndErasure(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	secret := strings.TrimSuffix(sh.ok("tokens", "put", "app", "--can", "enqueue, operate", "--names", "email,b.*"), "\n")
	c.Call(204, "POST", "/v1/targets/email/resume", "", "Authorization", "Bearer "+secret)
	equal(t, sh.ok("tokens", "put", "app", "--can", "read", "--names", "*", "--expires-at", "2100-01-01T00:00:00Z"), "")
	wantIn(t, strings.Join(strings.Fields(sh.ok("tokens", "list")), " "), "app read * 2100-01-01T00:00:00Z")
	sh.fails(3, "names: is required", "tokens", "put", "other", "--can", "read")
	rotated := strings.TrimSpace(sh.ok("tokens", "rotate", "app", "--overlap", "0"))
	c.Call(200, "GET", "/v1/jobs", "", "Authorization", "Bearer "+rotated)
	c.Call(401, "GET", "/v1/jobs", "", "Authorization", "Bearer "+secret)
	sh.ok("tokens", "delete", "app")
	wantIn(t, strings.Join(strings.Fields(sh.ok("audit", "--actor", "app", "--since", "1h")), " "), "app api resume target email")

	ids := c.EnqueueMany(3, func(int) string { return `{"target": "email", "key": "k"}` })
	wantIn(t, strings.Join(strings.Fields(sh.ok("targets", "stats", "email")), " "), "ready 3 scheduled 0", "last_hour.failed 0")
	sh.ok("jobs", "cancel", ids[0], ids[1])
	sh.fails(2, "filters such as --key", "jobs", "delete")
	equal(t, sh.ok("jobs", "delete", ids[0]), ids[0]+" is now erased.\n")
	equal(t, sh.ok("jobs", "delete", "--key", "k", "--dry-run"), "Would delete 1 job.\n")
	sh.fails(5, "could not delete 1 job", "jobs", "delete", "--key", "k")
	equal(t, c.Count("select count(*) from sluice.jobs"), 1)
}
