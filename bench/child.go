package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// child is one of Sluice's programs, or a peer's worker.
type child struct {
	pid int
	url string
	// errors counts the errors that it has logged.
	errors atomic.Int64
}

// spawn starts a program that logs as Sluice's do, and waits until it is ready.
func (r *rig) spawn(ctx context.Context, program string, env ...string) (*child, error) {
	cmd := exec.Command(program)
	cmd.Env = append(append(os.Environ(), "PORT=0", "SLUICE_LISTEN_HOST=127.0.0.1", "DATABASE_URL="+r.url), env...)
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c, ready, ended := &child{pid: cmd.Process.Pid}, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			var entry struct{ Level, Msg, Address string }
			switch err := json.Unmarshal(lines.Bytes(), &entry); {
			case entry.Msg == "listening":
				c.url = "http://" + entry.Address
			case entry.Msg == "ready":
				close(ready)
			case err != nil || entry.Level != "INFO":
				if c.errors.Add(1) <= 3 {
					r.say("  %s", lines.Text())
				}
			}
		}
	}()
	r.onClose(func() error {
		select {
		case <-ended:
			return errors.Join(fmt.Errorf("%s ended by itself", program), cmd.Wait())
		default:
		}
		err := cmd.Process.Kill()
		<-ended
		_ = cmd.Wait() // It was killed.
		return err
	})
	select {
	case <-ready:
		return c, nil
	case <-ended:
		return nil, fmt.Errorf("%s did not start", program)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// peakMegabytes is the most memory that the process has had.
func (c *child) peakMegabytes() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.pid))
	if err != nil {
		return 0, err
	}
	var kilobytes float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kilobytes)
	return kilobytes * 1024 / 1e6, err
}

// cpuTime is the processor time of a process and all its children, living or not.
func cpuTime(pid int) (total time.Duration, err error) {
	const tick = 10 * time.Millisecond
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue // It is no process, or has just ended.
		}
		// The fields after the command's name: the parent is the 2nd, and the times the 12th to the 15th.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if id := strconv.Itoa(pid); len(fields) < 15 || entry.Name() != id && fields[1] != id {
			continue
		}
		for _, field := range fields[11:15] {
			ticks, err := strconv.Atoi(field)
			if err != nil {
				return 0, err
			}
			total += time.Duration(ticks) * tick
		}
	}
	return total, err
}
