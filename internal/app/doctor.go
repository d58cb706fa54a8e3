package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dbwatch/health"
)

// The exit codes of doctor's findings, which no other command has. Scripts depend on them.
const exitWarn, exitCritical = 6, 7

func doctorCommand(ctx context.Context, p Process) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the queue and its database at DATABASE_URL, and say what to do",
		Long: "Runs the checks of GET /v1/health straight against DATABASE_URL. It needs no service, and writes nothing.\n\n" +
			"Exit codes: 0 all is well, 6 a warning, 7 a critical finding, 4 the database could not be checked, 2 wrong usage.",
		Example: "  DATABASE_URL=postgres://sluice@localhost/app sluice doctor\n  sluice doctor --json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runDoctor(ctx, p, cmd.OutOrStdout(), asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the answer of GET /v1/health")
	return cmd
}

func runDoctor(ctx context.Context, p Process, out io.Writer, asJSON bool) error {
	settings, _, err := serviceSettings(p)
	if err != nil {
		return &cli.Exit{Code: cli.Usage, Err: err}
	}
	n := &node{name: "sluice-doctor", settings: settings}
	defer n.close()
	pool, err := n.open(1)
	if err != nil {
		return &cli.Exit{Code: cli.Usage, Err: err}
	}
	report, cause := health.Check(ctx, pool, n.health())
	if ctx.Err() != nil {
		return &cli.Exit{Code: cli.Interrupted, Err: errors.New("interrupted")}
	}
	if asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(report)
	} else {
		_, err = io.WriteString(out, reportText(report))
	}
	switch {
	case err != nil:
		return err
	case cause != nil:
		return &cli.Exit{Code: cli.Unreachable, Err: fmt.Errorf("could not check: %w", db.WithoutValues(cause))}
	case report.Status == health.Critical:
		return &cli.Exit{Code: exitCritical, Err: errors.New("the worst finding is critical")}
	case report.Status == health.Warn:
		return &cli.Exit{Code: exitWarn, Err: errors.New("the worst finding is a warning")}
	}
	return nil
}

// reportText puts the worst findings last, where a terminal leaves them in sight. It wraps no line, so commands can be pasted.
func reportText(report health.Report) string {
	var text strings.Builder
	for _, status := range []health.Status{health.OK, health.Warn, health.Critical} {
		for _, f := range report.Findings {
			if f.Status != status {
				continue
			}
			if status != health.OK && text.Len() > 0 {
				text.WriteString("\n")
			}
			fmt.Fprintf(&text, "%-8s  %s: %s\n", f.Status, f.Check, f.Detail)
			for line := range strings.Lines(f.Advice) {
				fmt.Fprintf(&text, "%10s%s\n", "", strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return text.String()
}
