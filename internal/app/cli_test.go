package app_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestCommandLine(t *testing.T) {
	t.Parallel()
	wantExit(t, sluicetest.Exec(t, "sluice", nil), 0, "dev ", "migrate ", "enqueue ")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"--version"}), 0, "sluice version ")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"dev", "--help"}), 0, "--data directory")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"migrat"}), 2, "Did you mean this?")
	wantExit(t, sluicetest.Exec(t, "sluice", []string{"migrate", "down"}), 2, `unknown command "down"`)
}

// The commands' own tests are in internal/cli. This has what takes a real process: its streams, signals and exit code.
func TestEnqueueSaysWhatWentInWhenItsProcessIsStopped(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t)
	c.Target("email", "https://app.example.com", "")
	const line = `{"target": "email"}`
	for want, stop := range map[string]func(cmd *exec.Cmd, stdin io.Writer, stdout io.Closer) error{
		"sluice: interrupted\nWent in:   line 1 (job 1)\n": func(cmd *exec.Cmd, _ io.Writer, _ io.Closer) error {
			return cmd.Process.Signal(os.Interrupt)
		},
		"broken pipe\nWent in:   lines 1 to 2 (jobs 1 to 2)\n": func(_ *exec.Cmd, stdin io.Writer, stdout io.Closer) error {
			err := stdout.Close()
			fmt.Fprintln(stdin, line)
			return err
		},
	} {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), sluicetest.Binary(t, "sluice"), "enqueue", "--json")
		cmd.Env, cmd.Stderr = []string{"SLUICE_URL=" + c.URL, "SLUICE_TOKEN=" + sluicetest.EnqueueToken}, &stderr
		stdin, inErr := cmd.StdinPipe()
		stdout, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(stdin, line)
		_, err := bufio.NewReader(stdout).ReadString('\n')
		if err := errors.Join(err, stop(cmd, stdin, stdout)); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 5 || !strings.Contains(stderr.String(), want) {
			t.Errorf("got %v and %q, want exit code 5 and %q", err, stderr.String(), want)
		}
	}
}
