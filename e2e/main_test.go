// Package e2e tests Sluice from outside Go: its console in Chromium, its manual's commands and programs, and its installation.
// It is a module of its own, so that `go test ./...` at the top needs no browser, Node, Python or Ruby.
package e2e

import (
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestMain(m *testing.M) {
	code := sluicetest.Main(m)
	closeChromium()
	os.Exit(code)
}
