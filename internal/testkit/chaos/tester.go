//go:build unix

package chaos

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/db"
)

// patience bounds each wait for something that must happen.
const patience = 90 * time.Second

// tester is a test that any goroutine may fail fatally. That ends the goroutine at once, and each of
// the others at its next wait. The test's own goroutine must not use it: see Run.
type tester struct {
	testing.TB
	ctx    context.Context
	cancel context.CancelFunc
}

func (t tester) Fatal(args ...any) {
	t.Helper()
	// Later failures only follow from the first.
	if t.ctx.Err() == nil {
		t.Error(args...)
	}
	t.cancel()
	runtime.Goexit()
}

func (t tester) Fatalf(format string, args ...any) {
	t.Helper()
	t.Fatal(fmt.Sprintf(format, args...))
}

func (t tester) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t tester) sleep(d time.Duration) { t.must(db.Sleep(t.ctx, d)) }

// persist calls try until it succeeds, for as long as our patience lasts.
func (t tester) persist(doing string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatalf("%s: after %v: %v", doing, patience, err)
		}
		t.sleep(50 * time.Millisecond)
	}
}

// await waits until cond is true.
func (t tester) await(what string, cond func() bool) {
	t.Helper()
	t.persist("waiting for "+what, func() error {
		if cond() {
			return nil
		}
		return context.DeadlineExceeded
	})
}
