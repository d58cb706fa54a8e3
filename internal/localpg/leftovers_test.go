//go:build linux || darwin

package localpg

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestStartAfterKill(t *testing.T) {
	slow(t)
	dir := newDir(t)
	state := stateOf(dir)
	first := mustStart(t, options(dir))
	writeData(t, first.URL("postgres"))
	must(t, first.Stop())

	for name, kill := range map[string]func(*testing.T){
		"our process": func(t *testing.T) {
			c := startChild(t, serveCommand(t, dir), asJob)
			if group, err := syscall.Getpgid(state.runningPostmaster()); err != nil || group == c.Process.Pid {
				t.Errorf("Ctrl-C would reach the server: its group is %d (%v)", group, err)
			}
			must(t, c.Process.Kill())
			_ = c.end()
			if runtime.GOOS == "linux" {
				eventually(t, "the server to follow its parent", func() bool { return state.runningPostmaster() == 0 })
			}
		},
		"the postmaster": func(t *testing.T) {
			s := mustStart(t, options(dir))
			must(t, s.postmaster.cmd.Process.Kill())
			wantError(t, s.Stop(), "killed")
		},
		"both": func(t *testing.T) {
			c := startChild(t, serveCommand(t, dir), asJob)
			postmaster := state.runningPostmaster()
			if postmaster == 0 {
				t.Fatal("the postmaster is not recognized")
			}
			must(t, syscall.Kill(postmaster, syscall.SIGKILL))
			must(t, c.Process.Kill())
			_ = c.end()
		},
		"our process, leaving an orphan": func(t *testing.T) {
			s := mustStart(t, options(dir))
			s.postmaster = nil
			s.disown()
		},
		"the postmaster as it wrote its pid": func(t *testing.T) {
			must(t, os.WriteFile(state.pidFile(), nil, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			kill(t)
			wantData(t, mustStart(t, options(dir)).URL("postgres"))
		})
	}
}

// The hardest case of a reused pid: it now belongs to another PostgreSQL server of the same user.
func TestReusedPidIsLeftAlone(t *testing.T) {
	slow(t)
	bystander := mustStart(t, options(newDir(t)))
	writeData(t, bystander.URL("postgres"))

	o := options(newDir(t))
	s := mustStart(t, o)
	writeData(t, s.URL("postgres"))
	_, rest, _ := strings.Cut(readFile(t, s.dir.pidFile()), "\n")
	must(t, s.Crash())
	must(t, os.WriteFile(s.dir.pidFile(), []byte(strconv.Itoa(bystander.postmaster.cmd.Process.Pid)+"\n"+rest), 0o644))

	wantData(t, mustStart(t, o).URL("postgres"))
	wantData(t, bystander.URL("postgres"))
}

func TestStartAfterKillDuringInitdb(t *testing.T) {
	slow(t)
	dir := newDir(t)
	cmd := serveCommand(t, dir)
	input, err := cmd.StdinPipe()
	must(t, err)
	defer input.Close()
	must(t, cmd.Start())
	eventually(t, "initdb to begin", func() bool {
		begun, _ := filepath.Glob(stateOf(dir).file("data*/PG_VERSION"))
		return len(begun) > 0
	})
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	writeData(t, mustStart(t, options(dir)).URL("postgres"))
}

func TestHalfMadeClusterIsReplaced(t *testing.T) {
	slow(t)
	dir := newDir(t)
	must(t, os.MkdirAll(stateOf(dir).file("data.new/base"), 0o711))
	must(t, os.WriteFile(stateOf(dir).passwordFile(), nil, 0o600))
	writeData(t, mustStart(t, options(dir)).URL("postgres"))
}

func TestStragglerIsAwaited(t *testing.T) {
	slow(t)
	s := &Server{dir: stateDir(t.TempDir())}
	lock, err := s.clearLeftovers(t.Context())
	must(t, err)
	straggler := exec.Command("cat")
	straggler.ExtraFiles = []*os.File{lock}
	input, err := straggler.StdinPipe()
	must(t, err)
	must(t, straggler.Start())
	lock.Close()

	_, err = s.clearLeftovers(canceled(t))
	wantError(t, err, "canceled")

	input.Close()
	must(t, straggler.Wait())
	lock, err = s.clearLeftovers(t.Context())
	must(t, err)
	lock.Close()
}
