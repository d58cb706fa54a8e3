package cli

import (
	"errors"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/client"
)

func (a *app) apply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make targets, schedules and budgets match a file",
		Long: `Makes targets, schedules and budgets match a JSON file, or - for standard input, all at once or not at all:

  {"targets": {"email": {"url": "https://app.example.com/jobs/email"}},
   "schedules": {"nightly": {"cron": "0 2 * * *", "job": {"target": "email"}}}}

It removes what an earlier apply with the same owner declared and this file lacks, and nothing else. So give each
file an --owner of its own. A target that still has jobs is retired: it is deleted once they are done.`,
		Example:           "  sluice apply sluice.json --dry-run\n  sluice apply billing.json --owner billing",
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "show the changes, and make none")
	owner := newOption(cmd, "owner", "", "a `name` for this file, so that it leaves alone what other files declare (default apply)", parseText)
	takeOver := cmd.Flags().Bool("take-over", false, "move to this owner what another has declared")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request := post("/v1/apply", "changes")
		request.Query, request.DryRun = url.Values{}, *dryRun
		if *dryRun {
			request.Query.Set("dry_run", "true")
		}
		if *takeOver {
			request.Query.Set("take_over", "true")
		}
		if owner.given {
			request.Query.Set("owner", owner.value)
		}
		if request.Body, err = a.readFile(cmd.Context(), args[0]); err != nil {
			return err
		}
		answer, err := a.call(cmd.Context(), request)
		if failure, ok := errors.AsType[*client.Error](err); ok {
			failure.Message = strings.ReplaceAll(failure.Message, "?take_over=true", "--take-over")
		}
		switch {
		case err != nil:
			return err
		case *dryRun:
			return a.printChanges(answer, "Would make %s; %d unchanged.")
		}
		return afterChange(a.printChanges(answer, "Made %s; %d unchanged."))
	}
	return cmd
}

func (a *app) printChanges(answer []byte, summary string) error {
	if a.json {
		return a.out.json(answer)
	}
	plan, err := decode[struct {
		Changes []struct {
			Kind, Name, Action string
			Fields             []string
		}
	}](answer)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, c := range plan.Changes {
		if c.Action != "unchanged" {
			rows = append(rows, []string{c.Action, c.Kind, c.Name, strings.Join(c.Fields, ", ")})
		}
	}
	if len(rows) > 0 {
		if err := a.out.table(append([][]string{{"ACTION", "KIND", "NAME", "FIELDS"}}, rows...)); err != nil {
			return err
		}
	}
	return a.out.line(summary, count(len(rows), "change"), len(plan.Changes)-len(rows))
}
