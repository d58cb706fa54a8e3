package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"
)

var errLocked = errors.New("locked by another process")

// clearLeftovers waits until no process of an earlier run is left, stopping an orphaned server if there is
// one. It returns server.lock, to be handed to the next program. The caller must own the directory.
func (s *Server) clearLeftovers(ctx context.Context) (*os.File, error) {
	path := s.dir.file("server.lock")
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("PostgreSQL processes of an earlier run are still at work: end those that `lsof %s` lists", path))
	defer cancel()

	signaled := false
	for {
		orphan := s.dir.runningPostmaster()
		if orphan == 0 {
			lock, err := tryLock(path)
			if err == nil {
				// PostgreSQL refuses to start if this file is empty or its pid has been reused. Its error would name the file.
				_ = os.Remove(s.dir.pidFile())
			}
			if !errors.Is(err, errLocked) {
				return lock, err
			}
		} else if !signaled {
			fmt.Fprintf(s.progress, "Stopping the PostgreSQL server that an earlier run left (pid %d)\n", orphan)
			signaled = true
			if p, err := os.FindProcess(orphan); err == nil {
				_ = p.Signal(fastShutdown) // It may have just ended; the lock tells.
				_ = p.Release()
			}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// runningPostmaster returns the pid in postmaster.pid if that process was started with this very data
// directory as its -D argument, and otherwise 0.
func (d stateDir) runningPostmaster() int {
	pid, _ := strconv.Atoi(d.pidFileLine(1))
	if pid > 0 && bytes.Contains(commandLine(pid), []byte("postgres\x00-D\x00"+d.data()+"\x00")) {
		return pid
	}
	return 0
}
