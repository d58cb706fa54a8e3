package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The signals that select PostgreSQL's shutdown modes.
const (
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT
)

const (
	// patience is how long a process gets to end.
	patience     = 30 * time.Second
	pollInterval = 5 * time.Millisecond
)

// process is a program that runs as the server's account. Add its arguments, and then call run.
type process struct {
	cmd     *exec.Cmd
	account account
	done    chan struct{}
	// err is why it can't start, and once done is closed, how it ended.
	err error
}

func (a account) command(path string) *process {
	return &process{cmd: exec.Command(path), account: a, done: make(chan struct{})}
}

// command returns one of PostgreSQL's programs, once no earlier one is left. It and its descendants inherit server.lock.
func (s *Server) command(ctx context.Context, program string) (*process, error) {
	lock, err := s.clearLeftovers(ctx)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(s.binDir, program)
	p := s.account.command(path)
	if s.account.borrowed && canPass && !reachable(path) {
		if s.mirror == nil {
			s.mirror, err = newMirror(s.dir.mirrorRoot(), s.binDir)
		}
		if err != nil {
			lock.Close()
			return nil, fmt.Errorf("put PostgreSQL's programs where the user nobody can run them: %w", err)
		}
		p = s.account.command(s.mirror.path(path))
		// A build from source has the real path of its libraries in it.
		p.cmd.Env = []string{"LD_LIBRARY_PATH=" + s.mirror.path(filepath.Join(s.mirror.prefix, "lib"))}
	}
	p.cmd.ExtraFiles = []*os.File{lock}
	return p, nil
}

func (p *process) add(args ...string) { p.cmd.Args = append(p.cmd.Args, args...) }

// pass returns a path by which the program can open one of our files or directories.
// A borrowed user may be shut out of the directories above, so the program inherits a descriptor.
func (p *process) pass(path string) string {
	if p.err != nil || !p.account.borrowed || !canPass {
		return path
	}
	var f *os.File
	f, p.err = os.Open(path)
	p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, f)
	return "/proc/self/fd/" + strconv.Itoa(2+len(p.cmd.ExtraFiles))
}

// write is pass for a file that it first writes. It syncs, because a cluster that outlived its password would be of no use.
func (p *process) write(path, content string) string {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		_, err = f.WriteString(content)
		err = errors.Join(err, f.Sync(), f.Close(), p.account.give(path))
	}
	p.err = cmp.Or(p.err, err)
	return p.pass(path)
}

// run starts the program with its output in a file, and waits until it is ready. With a nil ready, it waits for it to succeed.
func (p *process) run(ctx context.Context, logFile string, ready func() bool) error {
	if err := p.start(logFile); err != nil {
		return fmt.Errorf("run %s as user %d: %w", filepath.Base(p.cmd.Path), p.account.uid, err)
	}
	for {
		select {
		case <-ctx.Done():
			_ = p.stop(fastShutdown)
			return ctx.Err()
		case <-p.done:
			if ready == nil && p.err == nil {
				return nil
			}
			return explain(cmp.Or(p.err, errors.New("it was shut down")), logFile)
		case <-time.After(pollInterval):
		}
		if ready != nil && ready() {
			return nil
		}
	}
}

func (p *process) start(logFile string) error {
	for _, inherited := range p.cmd.ExtraFiles {
		defer inherited.Close()
	}
	if p.err != nil {
		return p.err
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd.Dir = "/"
	p.cmd.Env = append(p.account.environment(), p.cmd.Env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends, so the thread is kept until
		// the program ends. It is never unlocked, because startAs may change its privileges.
		runtime.LockOSThread()
		err := startAs(p.cmd, p.account)
		started <- err
		if err == nil {
			p.err = p.cmd.Wait()
			close(p.done)
		}
	}()
	return <-started
}

// explain adds the end of a program's log to its failure.
func explain(err error, logFile string) error {
	const shown = 8
	text, _ := os.ReadFile(logFile)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return fmt.Errorf("%w; %s ends:\n\t%s", err, logFile, strings.Join(lines[max(0, len(lines)-shown):], "\n\t"))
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
