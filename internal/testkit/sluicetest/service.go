// Package sluicetest runs Sluice for tests, as users would: over real sockets, on a real PostgreSQL.
package sluicetest

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

var listening = regexp.MustCompile(`"msg":"listening","address":"([^"]+)"`)

// Output collects what a program prints. It may be read while the program runs.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Service is a running program.
type Service struct {
	Output Output

	t         testing.TB
	terminate func()
	done      chan struct{}
	err       error
}

func newService(t testing.TB, terminate func()) *Service {
	return &Service{t: t, terminate: terminate, done: make(chan struct{})}
}

// watch waits for the program in the background, and ends it with the test.
func (s *Service) watch(wait func() error, end func()) {
	go func() {
		defer close(s.done)
		s.err = wait()
	}()
	s.t.Cleanup(func() {
		end()
		<-s.done
		if s.t.Failed() {
			text := s.Output.String()
			s.t.Logf("the end of a program's output:\n%s", text[max(0, len(text)-4000):])
		}
	})
}

// onLoopback comes first in a program's environment, so a test may override it.
var onLoopback = []string{"PORT=0", "SLUICE_LISTEN_HOST=127.0.0.1"}

// Start runs a program inside the test's process, on a free loopback port.
func Start(t testing.TB, run func(context.Context, app.Process) error, args []string, env ...string) *Service {
	ctx, cancel := context.WithCancel(context.Background())
	s := newService(t, cancel)
	s.watch(func() error {
		return run(ctx, app.Process{Args: args, Environ: slices.Concat(onLoopback, env), Stdout: &s.Output, Stderr: &s.Output})
	}, cancel)
	return s
}

// Await waits until the program has printed a match of pattern, and returns its submatches.
func (s *Service) Await(pattern *regexp.Regexp) (match []string) {
	s.t.Helper()
	pgtest.Eventually(s.t, "output that matches "+pattern.String(), func() bool {
		ended := s.Ended()
		if match = pattern.FindStringSubmatch(s.Output.String()); match == nil && ended {
			s.t.Fatalf("the program ended (%v) before it printed %s", s.err, pattern)
		}
		return match != nil
	})
	return match
}

// AwaitText waits until the program has printed text.
func (s *Service) AwaitText(text string) {
	s.t.Helper()
	s.Await(regexp.MustCompile(regexp.QuoteMeta(text)))
}

// URL is where a service listens.
func (s *Service) URL() string {
	s.t.Helper()
	return "http://" + s.Await(listening)[1]
}

// Ended reports whether the program has ended.
func (s *Service) Ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// Terminate asks the program to stop, as SIGTERM does, and doesn't wait.
func (s *Service) Terminate() { s.terminate() }

// Wait waits for the program to end, and returns its error.
func (s *Service) Wait() error {
	s.t.Helper()
	pgtest.Eventually(s.t, "the program to end", s.Ended)
	return s.err
}

// Stop ends the program, which must not fail.
func (s *Service) Stop() {
	s.t.Helper()
	s.Terminate()
	if err := s.Wait(); err != nil {
		s.t.Fatalf("the program failed: %v", err)
	}
}
