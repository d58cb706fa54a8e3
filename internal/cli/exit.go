package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
)

// The exit codes. Scripts depend on them.
const (
	// Failed is for trouble on this machine, such as a file that can't be read or output that can't be written.
	Failed = 1
	// Usage is for a wrong command line or setting.
	Usage = 2
	// Differs is for apply --check, when the file is not what is stored.
	Differs = 2
	// Refused is for input or a request that was turned down. Nothing changed.
	Refused = 3
	// Unreachable is for an API that was not there to ask. Nothing changed.
	Unreachable = 4
	// Partial is for work of which some was done, or may have been.
	Partial = 5
	// Unsuccessful is for an awaited job that is dead or canceled.
	Unsuccessful = 8
	// Unfinished is for an awaited job that goes on.
	Unfinished = 9
	// Interrupted is for a signal that came before anything changed.
	Interrupted = 130
)

// Exit is an error with its exit code.
type Exit struct {
	Code int
	Err  error
}

func (e *Exit) Error() string { return e.Err.Error() }

func (e *Exit) Unwrap() error { return e.Err }

func usagef(format string, args ...any) error { return &Exit{Usage, fmt.Errorf(format, args...)} }

// advise puts lines below an error, in place of the usual word on a request that is in doubt.
func advise(code int, err error, lines ...string) error {
	return &Exit{code, errors.New(strings.Join(append([]string{err.Error()}, lines...), "\n"))}
}

var (
	errInterrupted = &Exit{Interrupted, errors.New("interrupted")}
	errDiffers     = &Exit{Differs, errors.New("what is stored differs from the file")}
)

// ExitCode returns the code for a program that ends with err.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*Exit](err); ok {
		return exit.Code
	}
	switch outcome := client.OutcomeOf(err); {
	case err == nil:
		return 0
	case outcome == client.InDoubt:
		return Partial
	case outcome == client.Unreachable:
		return Unreachable
	case outcome == client.Refused:
		return Refused
	}
	return Failed
}

// unfitf is for input that can't be sent, for a reason for which the API would refuse it too.
func unfitf(format string, args ...any) error { return &Exit{Refused, fmt.Errorf(format, args...)} }

// explain adds to a command's error its exit code and what to do next, and escapes it for a terminal.
func explain(ctx context.Context, cmd *cobra.Command, err error) error {
	code, message := ExitCode(err), strings.TrimSpace(err.Error())
	switch {
	case code == Usage && !errors.Is(err, errDiffers) && !strings.HasPrefix(message, "SLUICE_"):
		message += fmt.Sprintf("\nSee `%s --help`.", cmd.CommandPath())
	case client.OutcomeOf(err) == client.Unreachable && code == Unreachable && ctx.Err() != nil:
		code, message = Interrupted, errInterrupted.Error()
	case client.OutcomeOf(err) == client.InDoubt:
		message += "\nThe request may have taken effect. Look before you repeat it."
	}
	return &Exit{code, errors.New(escape(message, layout))}
}
