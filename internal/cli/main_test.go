package cli_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// shell runs the program sluice against one server.
type shell struct {
	t          *testing.T
	ctx        context.Context
	url, token string
	stdin      io.Reader
	// stdout and stderr replace the usual buffers.
	stdout io.Writer
	stderr *sluicetest.Output
}

func at(t *testing.T, url string) shell {
	return shell{t: t, ctx: t.Context(), url: url, token: sluicetest.AdminToken}
}

// start returns an API with the target email, and a shell for it. No dispatcher runs.
func start(t *testing.T, env ...string) (*sluicetest.Cluster, shell) {
	t.Helper()
	c := sluicetest.New(t, env...)
	c.Target("email", sluicetest.NewReceiver(t, nil).URL, "")
	return c, at(t, c.URL)
}

func (s shell) reading(text string) shell {
	s.stdin = strings.NewReader(text)
	return s
}

type result struct {
	code     int
	out, err string
}

func (s shell) try(args ...string) result {
	var out strings.Builder
	if s.stdout == nil {
		s.stdout = &out
	}
	if s.stderr == nil {
		s.stderr = new(sluicetest.Output)
	}
	err := app.CLI(s.ctx, app.Process{
		Args: args, Environ: []string{"SLUICE_URL=" + s.url, "SLUICE_TOKEN=" + s.token}, Stdin: s.stdin, Stdout: s.stdout, Stderr: s.stderr,
	})
	if err != nil {
		fmt.Fprintln(s.stderr, err)
	}
	return result{cli.ExitCode(err), out.String(), s.stderr.String()}
}

// background is try for a command that the test acts on while it runs.
func (s shell) background(args ...string) <-chan result {
	done := make(chan result, 1)
	go func() { done <- s.try(args...) }()
	return done
}

// ok returns the output of a command that must succeed.
func (s shell) ok(args ...string) string {
	s.t.Helper()
	r := s.try(args...)
	if r.code != 0 {
		s.t.Fatalf("%.300q: exit code %d: %s", args, r.code, r.err)
	}
	return r.out
}

func (s shell) fails(code int, message string, args ...string) {
	s.t.Helper()
	s.try(args...).want(s.t, code, message)
}

// want checks the exit code, and that standard error has each of texts.
func (r result) want(t *testing.T, code int, texts ...string) {
	t.Helper()
	if r.code != code {
		t.Errorf("got exit code %d, want %d: %s", r.code, code, r.err)
	}
	wantIn(t, r.err, texts...)
}

var spaces = regexp.MustCompile(` +`)

// wantIn takes no notice of how wide a table's columns are.
func wantIn(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(spaces.ReplaceAllString(got, " "), spaces.ReplaceAllString(text, " ")) {
			t.Errorf("want %q in:\n%.3000s", text, got)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.2000s, want %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func serve(t *testing.T, handler http.HandlerFunc) shell {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return at(t, server.URL)
}

// through puts a proxy before the API. meddle sees each answer, and loses it by returning false.
func through(t *testing.T, c *sluicetest.Cluster, meddle func(*http.Request) bool) shell {
	t.Helper()
	api, err := url.Parse(c.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(api)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ModifyResponse = func(answer *http.Response) error {
		if !meddle(answer.Request) {
			answer.Body.Close()
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	return serve(t, proxy.ServeHTTP)
}

// takeBodies returns the stored jobs' bodies in order, with commas between them, and forgets the jobs.
func takeBodies(t *testing.T, c *sluicetest.Cluster) (bodies string) {
	t.Helper()
	var all []byte
	if err := c.DB.QueryRow(t.Context(), "select string_agg(body, ',' order by id) from sluice.jobs").Scan(&all); err != nil {
		t.Fatal(err)
	}
	c.Execute("delete from sluice.queue; delete from sluice.idempotency_keys; delete from sluice.jobs")
	return string(all)
}

// lines returns a line for each number, with a job whose body is that number.
func lines(first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&text, `{"target": "email", "body": %d}`+"\n", n)
	}
	return text.String()
}
