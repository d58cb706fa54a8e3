//go:build linux || darwin

package localpg

import (
	"bufio"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// realPrograms are the installed programs that the tests run. No test downloads any.
var realPrograms installation

// openPrograms is a directory of the same programs that the server's account can reach.
var openPrograms string

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "serve" {
		os.Exit(serve(os.Args[2], os.Args[3], os.Args[4]))
	}
	// Servers take their time to start and stop, so more tests run at once than there may be cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	flag.Parse()
	if testing.Short() {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	dir := os.Getenv("SLUICE_PG_BIN")
	if dir == "" {
		dir = defaultSources().installed(ctx, anyMajor)
	}
	var err error
	if realPrograms, err = inspect(ctx, dir); err != nil {
		fmt.Fprintln(os.Stderr, "these tests need PostgreSQL: install it, or set SLUICE_PG_BIN:", err)
		os.Exit(1)
	}
	openPrograms = realPrograms.dir
	if os.Geteuid() == 0 && canPass && !reachable(filepath.Join(openPrograms, "postgres")) {
		open, err := newMirror(stateDir(rand.Text()).mirrorRoot(), openPrograms)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		defer func() { _ = open.remove() }() // One that is left takes little room.
		openPrograms = open.path(openPrograms)
	}
	m.Run()
}

// slow is pgtest.Slow, which this package can't import, and then t.Parallel.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that start PostgreSQL")
	}
	t.Parallel()
}

// serve is the test binary as a program to be killed. It prints its server's URL and runs until its input ends.
func serve(dir, binDir, repository string) int {
	o := Options{Dir: dir, BinDir: binDir, Settings: map[string]string{"fsync": "off"}, Progress: os.Stdout}
	s, err := start(context.Background(), o, sources{repository: repository, cache: filepath.Join(dir, "..", "cache")})
	if err == nil {
		fmt.Println(s.URL("postgres"))
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = s.Stop()
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// child is a process that runs serve.
type child struct {
	*exec.Cmd
	input    io.Closer
	url      string
	progress string
}

// startChild starts a child by way of launch and waits for its server.
func startChild(t *testing.T, cmd *exec.Cmd, launch func(*exec.Cmd) error) *child {
	t.Helper()
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	must(t, launch(cmd))
	c := &child{Cmd: cmd, input: input}
	t.Cleanup(func() { _ = c.end() })
	for lines := bufio.NewScanner(output); lines.Scan(); c.progress += lines.Text() + "\n" {
		if strings.HasPrefix(lines.Text(), "postgres://") {
			c.url = lines.Text()
			return c
		}
	}
	t.Fatalf("the child did not start a server:\n%s", c.progress)
	return nil
}

func (c *child) end() error {
	c.input.Close()
	return c.Wait()
}

func serveCommand(t *testing.T, dir string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return exec.Command(self, "serve", dir, realPrograms.dir, "")
}

// asJob starts a command in a process group of its own, as a shell does.
func asJob(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// newDir names a missing directory inside one that only we may enter.
func newDir(t *testing.T) string {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.Chmod(home, 0o700))
	return filepath.Join(home, "state dir")
}

func stateOf(dir string) stateDir { return stateDir(filepath.Join(dir, "postgres")) }

func options(dir string) Options {
	return Options{Dir: dir, BinDir: realPrograms.dir, Settings: map[string]string{"fsync": "off"}}
}

func mustStart(t *testing.T, o Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

// query runs statements on a new connection, and returns the first value of the last one.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	must(t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func writeData(t *testing.T, url string) {
	t.Helper()
	query(t, url, "CREATE TABLE kept AS SELECT 'intact' AS word")
}

func wantData(t *testing.T, url string) {
	t.Helper()
	if got := query(t, url, "SELECT word FROM kept"); got != "intact" {
		t.Errorf("the table holds %q", got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	wantText(t, err.Error(), parts...)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func writeProgram(t *testing.T, path string, content []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, writeRunnable(path, content))
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !cond(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func canceled(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}
