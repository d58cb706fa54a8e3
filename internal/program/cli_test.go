package program_test

import (
	"testing"

	"github.com/sluice/sluice/internal/sluicetest"
)

func TestCommandLine(t *testing.T) {
	t.Parallel()
	wantExit(t, sluicetest.Exec(t, "sluice", nil), 0, "dev ", "migrate ")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"--version"}), 0, "sluice version ")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"dev", "--help"}), 0, "--data directory")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"migrat"}), 1, "Did you mean this?")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"migrate", "down"}), 1, `unknown command "down"`)
}
