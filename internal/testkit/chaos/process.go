//go:build unix

package chaos

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/testkit/chaos/check"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// process is one run of a program.
type process struct {
	name    string
	cmd     *exec.Cmd
	address string
	// exit is set before done is closed.
	exit        error
	ready, done chan struct{}
	// doomed is set before we end it. To end otherwise is a failure.
	doomed atomic.Bool
}

// spawn starts a program, and keeps its output among the test's artifacts.
func (r *round) spawn(name, binary string, env []string) (*process, error) {
	port, err := sluicetest.ReservePort(r.t)
	if err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(r.artifacts, name+".log"))
	if err != nil {
		return nil, err
	}
	p := &process{name: name, cmd: exec.Command(binary), ready: make(chan struct{}), done: make(chan struct{})}
	env = append(env, "PORT="+port)
	p.address, p.cmd.Env = "127.0.0.1:"+port, env
	output, err := p.cmd.StdoutPipe()
	if err == nil {
		p.cmd.Stderr = p.cmd.Stdout
		err = p.cmd.Start()
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	go func() {
		defer close(p.done)
		defer file.Close()
		last := r.follow(p, io.TeeReader(output, file))
		p.exit = p.cmd.Wait()
		if !p.doomed.Load() {
			r.t.Errorf("%s ended by itself (%v) after: %s", name, p.exit, last)
		}
	}()
	go p.probe()
	r.t.Cleanup(p.kill)
	return p, nil
}

// probe closes ready when the process first answers /readyz with 200.
func (p *process) probe() {
	for !sluicetest.Answers("http://" + p.address + "/readyz") {
		select {
		case <-p.done:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
	close(p.ready)
}

// follow reads a process's log to its end, and returns the last line.
func (r *round) follow(p *process, output io.Reader) (last string) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		last = lines.Text()
		var line struct {
			Time time.Time
			Msg  string
		}
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "cutting open requests" {
			r.lapses.add(check.Lapse{Process: p.name, At: r.clock.at(line.Time)})
		}
	}
	return last
}

func (p *process) awaitReady(ctx context.Context) error {
	select {
	case <-p.ready:
		return nil
	case <-p.done:
		return fmt.Errorf("%s ended before it was ready", p.name)
	case <-time.After(patience):
		return fmt.Errorf("%s is not ready after %v", p.name, patience)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) kill() {
	p.doomed.Store(true)
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.done
}

// stop sends SIGTERM, after which the process must end without an error.
func (p *process) stop() error {
	p.doomed.Store(true)
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.exit
	case <-time.After(patience):
		return fmt.Errorf("%s still runs %v after SIGTERM", p.name, patience)
	}
}
