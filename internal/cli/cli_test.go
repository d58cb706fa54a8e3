package cli_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// everyCall has a command line for each kind of request, and whether that changes anything.
var everyCall = map[string]bool{
	"targets list": false, "targets show a": false, "targets secret a": false, "schedules list --json": false,
	"jobs list": false, "jobs show a": false, "jobs body a": false, "jobs retry --state dead --dry-run": false, "apply - --dry-run": false,
	"enqueue a": true, "enqueue": true, "targets put a url=b": true, "targets delete a": true, "targets pause a": true,
	"targets rotate-secret a": true, "schedules delete a": true, "jobs cancel a b": true, "jobs retry --state dead": true, "apply -": true,
}

// wantOfEveryCall checks the exit codes of commands that read and that change, and that none prints the token or a result.
func wantOfEveryCall(t *testing.T, sh shell, reading, changing int, message string) {
	t.Helper()
	for line, changes := range everyCall {
		got := sh.reading("{}").try(strings.Fields(line)...)
		if got.code != map[bool]int{false: reading, true: changing}[changes] || !strings.Contains(got.err, message) ||
			got.out != "" || sh.token != "" && strings.Contains(got.err, sh.token) {
			t.Errorf("%s: got %+v, want %q", line, got, message)
		}
	}
}

func TestWrongToken(t *testing.T) {
	t.Parallel()
	_, sh := start(t)
	for token, want := range map[string]string{
		"":                       "needs a token; set SLUICE_TOKEN",
		"not-a-token-of-the-api": "doesn't know this token; check SLUICE_TOKEN",
		sluicetest.MetricsToken:  "not allowed: this needs a",
	} {
		sh.token = token
		wantOfEveryCall(t, sh, cli.Refused, cli.Refused, want)
	}
	sh.token = "two words"
	wantOfEveryCall(t, sh, cli.Usage, cli.Usage, "SLUICE_TOKEN: must be one token")
	sh.token = sluicetest.EnqueueToken
	wantIn(t, sh.ok("jobs", "show", strings.TrimSpace(sh.ok("enqueue", "email"))), "state ready\n")
	sh.url += "/v1"
	wantOfEveryCall(t, sh, cli.Unreachable, cli.Unreachable, "SLUICE_URL must end before /v1")
}

func TestNoServer(t *testing.T) {
	t.Parallel()
	// The near end of a connection holds a port on which nothing listens, and which no other test can take.
	server := httptest.NewServer(nil)
	defer server.Close()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	sh := at(t, "http://"+conn.LocalAddr().String())
	wantOfEveryCall(t, sh, cli.Unreachable, cli.Unreachable, "connection refused; check SLUICE_URL")
	equal(t, sh.ok("__complete", "targets", "show", ""), ":4\n")
}

func TestServerThatIsNotSluice(t *testing.T) {
	t.Parallel()
	answering := func(status int, contentType, body string) shell {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			fmt.Fprint(w, strings.ReplaceAll(body, "ECHO", r.Header.Get("Authorization")))
		})
	}
	const foreign, problem = "is not Sluice's", "application/problem+json"
	wantOfEveryCall(t, answering(200, "text/html", "<p>ECHO"), cli.Unreachable, cli.Partial, foreign+" (200 OK, text/html); check SLUICE_URL")
	wantOfEveryCall(t, answering(202, "application/json", `{"ok": "ECHO"}`), cli.Unreachable, cli.Partial, foreign)
	wantOfEveryCall(t, answering(404, "text/plain", "ECHO"), cli.Unreachable, cli.Unreachable, foreign)
	wantOfEveryCall(t, answering(504, "text/plain", ""), cli.Unreachable, cli.Partial, "504 Gateway Timeout")
	wantOfEveryCall(t, answering(400, problem, `{"detail": "got ECHO"}`), cli.Refused, cli.Refused, "got Bearer ***")
}

func TestTokenFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	sh := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.url+"/?"+sluicetest.AdminToken, http.StatusTemporaryRedirect)
	})
	wantOfEveryCall(t, sh, cli.Unreachable, cli.Unreachable, `redirects to "`+elsewhere.url)
}

func TestDatabaseAway(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	c := sluicetest.NewOn(t, proxy.URL())
	c.Target("email", "https://app.example.com/", "")
	sh := at(t, c.URL)
	proxy.Intercept([]byte("marker"), pgtest.LoseAnswer)
	sh.reading(`{"target": "email", "body_text": "marker"}`+"\n").fails(cli.Partial, "In doubt: line 1 (job 1)", "enqueue")
	proxy.Cut()
	sh.fails(cli.Unreachable, "the database did not answer", "targets", "list")

	waiting := sluicetest.Start(t, app.API, nil, "DATABASE_URL="+proxy.URL(), "SLUICE_ADMIN_TOKENS="+sluicetest.AdminToken)
	at(t, waiting.URL()).reading(lines(1, 1)).fails(cli.Unreachable, "No job went in.", "enqueue")
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	sh := at(t, sluicetest.NewReceiver(t, sluicetest.Hold(nil)).URL)
	sh.fails(cli.Unreachable, "timed out after 20ms", "targets", "list", "--request-timeout", "20ms")
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	reader, writer := io.Pipe()
	defer writer.Close()
	sh.ctx, sh.stdin = ctx, reader
	wantOfEveryCall(t, sh, cli.Interrupted, cli.Interrupted, "interrupted")
	sh.fails(cli.Interrupted, "interrupted", "apply", "-")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	id := c.Enqueue(`{"target": "email", "body": 0}`)
	sh.stdout = fullDisk{}
	for _, line := range []string{"version", "--help", "completion bash", "targets list", "targets secret email", "jobs list --json", "jobs show " + id, "jobs body " + id} {
		sh.fails(cli.Failed, "can't write the output: no space left", strings.Fields(line)...)
	}
	sh.try("enqueue", "email", "1").want(t, cli.Partial, "job_", "the change was made, but")
	sh.try("enqueue", "--json", "--batch-size", "1", "-f", file(t, lines(2, 3))).want(t, cli.Partial, "no space left", "Went in: line 1 (job 1)", "--skip 1.")
	equal(t, takeBodies(t, c), "0,1,2")
}

func TestEveryCommandHasExamplesAndRefusesStrangers(t *testing.T) {
	t.Parallel()
	sh := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	manual, err := os.ReadFile("../../docs/reference/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile(`(?s)Available Commands:\n(.*?\n)\n`)
	seen := 0
	var visit func(path ...string)
	visit = func(path ...string) {
		seen++
		help := sh.ok(append(path, "--help")...)
		wantIn(t, help, "Examples:\n")
		sh.fails(cli.Usage, "--help`", append(path, "--no-such-flag")...)
		commands := listed.FindStringSubmatch(help)
		if commands == nil {
			if len(path) < 2 || path[0] != "completion" {
				wantIn(t, string(manual), "`sluice "+strings.Join(path, " "))
			}
			return
		}
		sh.fails(cli.Usage, `unknown command "nothing"`, append(path, "nothing")...)
		sh.fails(cli.Usage, `unknown command "nothing"`, slices.Concat([]string{"help"}, path, []string{"nothing"})...)
		for line := range strings.Lines(commands[1]) {
			visit(slices.Concat(path, strings.Fields(line)[:1])...)
		}
	}
	if visit(); seen < 30 {
		t.Errorf("saw only %d commands", seen)
	}
	sh.fails(cli.Usage, "did you mean list?", "jobs", "lst", "--state", "dead")
	sh.fails(cli.Usage, "needs a command", "targets")
	sh.fails(cli.Usage, "an argument is missing: sluice targets show NAME", "targets", "show")
	equal(t, sh.ok("version"), sh.ok("--version"))
	equal(t, sh.ok("version", "--json"), `{"version":"`+app.Version()+`"}`+"\n")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	c.Target("hook", "https://app.example.com", "")
	for line, want := range map[string]string{
		"enqueue ":                            "email\nhook\n",
		"enqueue hook --on-dead e":            "email\n",
		"targets set h":                       "hook\n",
		"targets show hook ":                  "",
		"schedules put nightly ":              "email\nhook\n",
		"jobs retry --state dead --target em": "email\n",
		"jobs list --state ":                  "scheduled\nready\nrunning\nsucceeded\ndead\ncanceled\nunfinished\n",
		"targets list --status ":              "active\nfailing\npaused\nheld\ndown\ndisabled\n",
	} {
		equal(t, sh.ok(strings.Split("__complete "+line, " ")...), want+":4\n")
	}
	odd := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"items": [{"name": "$(a)"}, {"name": "b\nc"}, {"name": "d"}]}`)
	})
	equal(t, odd.ok("__complete", "enqueue", ""), "d\n:4\n")
}
