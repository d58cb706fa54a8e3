package localpg

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The signals that select PostgreSQL's shutdown modes.
const (
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT
)

// patience is how long a process gets to end.
const patience = 30 * time.Second

// process is a program that we started.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // how it ended; valid once done is closed
}

// command returns one of PostgreSQL's programs, to be run as the account. It and its descendants inherit lock.
func (s *Server) command(lock *os.File, program string) (cmd *exec.Cmd, err error) {
	path := filepath.Join(s.binDir, program)
	if !s.account.borrowed || !canPass || reachable(path) {
		return &exec.Cmd{Path: path, Args: []string{path}, ExtraFiles: []*os.File{lock}}, nil
	}
	if s.mirror == nil {
		if s.mirror, err = newMirror(s.dir.mirrorRoot(), s.binDir); err != nil {
			return nil, fmt.Errorf("put PostgreSQL's programs where the user nobody can run them: %w", err)
		}
	}
	cmd = exec.Command(s.mirror.path(path))
	cmd.ExtraFiles = []*os.File{lock}
	// A build from source has the real path of its libraries in it.
	cmd.Env = []string{"LD_LIBRARY_PATH=" + s.mirror.path(filepath.Join(s.mirror.prefix, "lib"))}
	return cmd, nil
}

// closeInherited closes our descriptors of the files that cmd inherits.
func closeInherited(cmd *exec.Cmd) {
	for _, f := range cmd.ExtraFiles {
		f.Close()
	}
}

// run starts cmd as the account, with its output in a file.
func (a account) run(cmd *exec.Cmd, logFile string) (*process, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd.Dir = "/"
	cmd.Env = append(a.environment(), cmd.Env...)
	cmd.Stdout, cmd.Stderr = log, log

	p := &process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends, so the thread is kept until
		// the program ends. It is never unlocked, because startAs may change its privileges.
		runtime.LockOSThread()
		err := startAs(cmd, a)
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("run %s as user %d: %w", filepath.Base(cmd.Path), a.uid, err)
	}
	return p, nil
}

// environment is ours without the PG variables, which are meant for another server. A borrowed user gets only what
// programs need, since root's may hold secrets. It has a valid locale, without which the postmaster refuses to start on macOS.
func (a account) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return strings.HasPrefix(name, "PG") || a.borrowed && !slices.Contains([]string{"PATH", "LD_LIBRARY_PATH", "TZ"}, name)
	})
	return append(env, "LC_ALL=C")
}

// stop signals the process and waits for it, with harsher signals if it does not end.
func (p *process) stop(mode os.Signal) error {
	for _, signal := range []os.Signal{mode, immediateShutdown, os.Kill} {
		_ = p.cmd.Process.Signal(signal) // It may have ended already.
		select {
		case <-p.done:
			return p.err
		case <-time.After(patience):
		}
	}
	return fmt.Errorf("process %d does not end", p.cmd.Process.Pid)
}
