package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// strictCurl makes an error's status fail a script.
const strictCurl = `curl() { command curl --fail-with-body --silent --show-error --noproxy '*' "$@"; }` + "\n"

func script(dir, text string, env []string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", strictCurl+text)
	cmd.Dir = dir
	own := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "DATABASE_URL") || strings.HasPrefix(entry, "SLUICE_") && !strings.HasPrefix(entry, "SLUICE_PG_BIN=")
	})
	// A link without debugging information is much quicker.
	cmd.Env = slices.Concat(own, []string{"PORT=0", "SLUICE_LISTEN_HOST=127.0.0.1", "GOFLAGS=" + os.Getenv("GOFLAGS") + " -ldflags=-w"}, env)
	return cmd
}

// shell runs commands that must succeed, and returns what they print.
func shell(t *testing.T, dir, text string, env ...string) string {
	t.Helper()
	out, err := script(dir, text, env).CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", text, err, out)
	}
	return string(out)
}

// terminal runs commands until its test ends, and then they are told to stop.
type terminal struct {
	t      *testing.T
	output sluicetest.Output
	ended  chan struct{}
	// wanted are texts that the output must have once the commands have ended.
	wanted []string
}

func inTerminal(t *testing.T, dir, text string, env ...string) *terminal {
	t.Helper()
	term := &terminal{t: t, ended: make(chan struct{})}
	cmd := script(dir, text, env)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &term.output, &term.output, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(term.ended)
		_ = cmd.Wait() // This lasts until all that the commands started have closed their output. A signal ends them.
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // They may have ended already.
		<-term.ended
		for _, line := range term.wanted {
			if !strings.Contains(term.output.String(), line) {
				t.Errorf("the commands did not print %s", line)
			}
		}
		if t.Failed() {
			t.Logf("%s printed:\n%s", text, &term.output)
		}
	})
	return term
}

// await waits until cond is true. There may be a build first, so it waits as long as the commands run.
func (term *terminal) await(what string, cond func() bool) {
	term.t.Helper()
	deadline := time.After(5 * time.Minute)
	for !cond() {
		select {
		case <-term.ended:
			term.t.Fatalf("the commands ended while the test waited for %s", what)
		case <-deadline:
			term.t.Fatalf("waited in vain for %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// dev is a running `sluice dev`. curl is the line that it offers.
type dev struct {
	*terminal
	url, curl string
}

func startDev(t *testing.T, dir, command string, env ...string) dev {
	t.Helper()
	term := inTerminal(t, dir, command, env...)
	// The greeting is how dev tells its user the address, and what to type next.
	pattern := regexp.MustCompile(`(?s)Sluice is running at (\S+), .*?\n +(curl [^\n]*)\n`)
	term.await("dev's address", func() bool { return pattern.MatchString(term.output.String()) })
	greeting := pattern.FindStringSubmatch(term.output.String())
	return dev{term, greeting[1], greeting[2]}
}

// delivers runs a command that enqueues a job, and waits for the job to succeed. dev must print a line about it.
func (d dev) delivers(command string) {
	d.t.Helper()
	id := regexp.MustCompile(`job_\w+`).FindString(shell(d.t, "", command))
	pgtest.Eventually(d.t, "the delivery of "+id, func() bool {
		return id != "" && strings.Contains(shell(d.t, "", "curl "+d.url+"/v1/jobs/"+id), `"state":"succeeded"`)
	})
	d.wanted = append(d.wanted, "msg=delivered job="+id)
}

// checkout returns a new git repository with the project's files as they are now.
func checkout(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "sluice")
	shell(t, "..", `mkdir "$TO"
		git ls-files --cached --others --exclude-standard | while read -r file; do [ ! -e "$file" ] || echo "$file"; done |
			tar -cf - -T - | tar -xf - -C "$TO"
		cd "$TO"
		git init -q
		git add .
		git -c user.name=test -c user.email=test@example.com -c commit.gpgSign=false commit -qm Test`, "TO="+dir)
	return dir
}
