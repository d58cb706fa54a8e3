package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

const oddBody = `{"b":1,  "a":2,"a":3,"h":"<&>","id":3889108265204450031,"x":1.50}`

func TestEnqueueGivesEveryOption(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	receiver := sluicetest.NewReceiver(t, nil)
	c.Target("hook", receiver.URL, `"allow_overrides": true`)
	parent := strings.TrimSpace(sh.ok("enqueue", "email", "--run-at", "2031-01-31 11:00:00+02"))
	wantIn(t, sh.ok("jobs", "show", parent), "run_at 2031-01-31T09:00:00Z\n", "state scheduled\n", "body_size 0\n")
	equal(t, c.Job(strings.TrimSpace(sh.ok("enqueue", "email", "--delay", "1h"))).State, "scheduled")

	args := []string{
		"enqueue", "hook", oddBody, "--url", "/orders?a=b", "--method", "put", "-H", "X-One: a, b", "-H", "X-Two:c:d", "--priority", "-7",
		"--key", `tenant "7"`, "--idempotency-key", "order-42", "--max-attempts", "010", "--parent", parent, "--on-success", "email", "--on-dead", "hook",
	}
	id := strings.TrimSpace(sh.ok(args...))
	wantIn(t, sh.ok("jobs", "show", id), "priority -7\n", "key tenant \"7\"\n", "idempotency_key order-42\n", "max_attempts 10\n",
		"parent "+parent, "on_success email\n", "on_dead hook\n")
	again := sh.try(args...)
	again.want(t, 0, "No job was added.")
	equal(t, again.out, id+"\n")
	wantIn(t, sh.ok(append(args, "--json")...), `{"id":"`+id+`","state":"ready","duplicate":true,"next_attempt_at":"20`)

	c.Dispatcher()
	got := receiver.Await(1)[0]
	equal(t, strings.Join([]string{got.Method, got.URI, got.Header.Get("X-One"), got.Header.Get("X-Two"), got.Body}, "|"), "PUT|/orders?a=b|a, b|c:d|"+oddBody)
	sh.ok("enqueue", receiver.URL+"/bare")
	equal(t, receiver.Await(2)[1].URI, "/bare")
}

func TestBodyArrivesAsItWasGiven(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	const png = "\x89PNG\r\n\x1a\n\x00\xff"
	for _, test := range []struct {
		stdin             string
		args              []string
		body, contentType string
	}{
		{"", []string{"@" + file(t, "\uFEFF"+oddBody+"\r\n")}, oddBody, "application/json"},
		{utf16LE(`["é"]`), []string{"-"}, `["é"]`, "application/json"},
		{"7", []string{"@-"}, "7", "application/json"},
		{"", []string{"null"}, "null", "application/json"},
		{png, []string{"-", "--content-type", "image/png"}, png, "image/png"},
		{"\uFEFFa,b\r\n", []string{"-", "--content-type", "text/csv"}, "\uFEFFa,b\r\n", "text/csv"},
	} {
		id := strings.TrimSpace(sh.reading(test.stdin).ok(append([]string{"enqueue", "email"}, test.args...)...))
		equal(t, sh.ok("jobs", "body", id), test.body)
		equal(t, c.Call(http.StatusOK, http.MethodGet, "/v1/jobs/"+id+"/body", "").Header.Get("Content-Type"), test.contentType)
		if test.body == "null" {
			equal(t, sh.ok("jobs", "body", id, "--json"), `{"body_base64":"bnVsbA=="}`+"\n")
		}
	}
}

func TestBadJobIsExplainedAndNotStored(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	sh.fails(cli.Refused, "need double quotes, which a shell may have removed; to send other bytes, give --content-type", "enqueue", "email", "{to: 1}")
	sh.fails(cli.Refused, "the body is not one JSON value", "enqueue", "email", `1, "priority": 100`)
	sh.fails(cli.Refused, "not UTF-8", "enqueue", "email", "\"\xff\"")
	sh.fails(cli.Refused, "the body is empty", "enqueue", "email", "-")
	sh.fails(cli.Refused, "priority: 101 is not between", "enqueue", "email", "--priority", "101")
	sh.fails(cli.Refused, "use --file", "enqueue", file(t, lines(1, 1)))
	sh.fails(cli.Failed, "can't read absent.json: no such file", "enqueue", "email", "@absent.json")
	sh.fails(cli.Usage, "argument 2 is empty", "enqueue", "email", "")
	sh.fails(cli.Usage, "the body comes after it", "enqueue", `{"target": "email"}`)
	sh.fails(cli.Usage, "not UTF-8", "enqueue", "email", "--key", "\xff")
	sh.fails(cli.Usage, "'Name: value'", "enqueue", "email", "-H", "X-One")
	sh.fails(cli.Usage, "write @FILE", "enqueue", "email", "--file", file(t, "{}"))
	sh.reading(lines(1, 1)).fails(cli.Usage, "--delay is for a job that is given as arguments", "enqueue", "--delay", "1h")
	equal(t, c.Count("select count(*) from sluice.jobs"), 0)
}

func TestOneJobWithALostAnswerIsInDoubt(t *testing.T) {
	t.Parallel()
	c, _ := start(t)
	sh := through(t, c, func(*http.Request) bool { return false })
	sh.fails(cli.Partial, "may have taken effect", "enqueue", "email", "1")
	sh.fails(cli.Partial, "it is safe to repeat", "enqueue", "email", "2", "--idempotency-key", "k")
	equal(t, takeBodies(t, c), "1,2")
}
