package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/catalog/schedule"
)

func scheduleCommands(k kind) []*cobra.Command {
	header := []string{"NAME", "STATUS", "CRON", "TIMEZONE", "TARGET", "NEXT RUN", "LAST RUN", "LAST ERROR"}
	return []*cobra.Command{listCommand(k, header, scheduleRow), putSchedule(k)}
}

type listedSchedule struct {
	schedule.Schedule
	Job struct{ Target, URL string } `json:"job"`
}

func scheduleRow(s listedSchedule) []string {
	status := s.State(time.Now())
	if s.Refused != nil {
		status += fmt.Sprintf(", %d refused", s.Refused.Ticks)
	}
	return []string{s.Name, status, s.Cron, s.Timezone, clip(cmp.Or(s.Job.Target, s.Job.URL), 60),
		timeCell(s.NextRunAt), timeCell(s.LastRunAt), clip(orZero(s.LastError), 80)}
}

func putSchedule(k kind) *cobra.Command {
	cmd := k.command("put", "Create or replace a schedule", nil)
	cmd.Use, cmd.Args = cmd.Use+" [TARGET|URL [BODY]]", arguments(1, 3)
	cmd.Long = cmd.Short + ". Its job is given as for \"sluice enqueue\".\n" + bodyHelp
	cmd.Example = `  sluice schedules put nightly reports '{"kind": "sales"}' --cron '0 2 * * *' --timezone Europe/Oslo
  sluice schedules put ping https://app.example.com/ping --cron '@every 30s'
  sluice schedules put nightly --file nightly.json`
	completeName := cmd.ValidArgsFunction
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 1 {
			return k.names("targets")(cmd, args, prefix)
		}
		return completeName(cmd, args, prefix)
	}
	spec := k.newJobSpec(cmd, true)
	cron := newOption(cmd, "cron", "", "when to enqueue the job: an `expression` of five fields, or such as '@every 30s'", parseText)
	zone := newOption(cmd, "timezone", "", "the IANA time `zone` of the expression (default UTC)", parseText)
	file := newOption(cmd, "file", "f", "read the whole schedule from this JSON or YAML `file`, or - for standard input", parsePath)
	only := k.newConditions(cmd, http.MethodPut)
	build := func(ctx context.Context, job []string) ([]byte, error) {
		switch {
		case file.given && len(job) == 0 && !cron.given && !zone.given:
			if err := spec.refuseWithFile(); err != nil {
				return nil, err
			}
			return k.readSettings(ctx, file.value)
		case file.given || len(job) == 0 || !cron.given:
			return nil, usagef("give either a target or URL with --cron, or the whole schedule with --file")
		}
		var schedule object
		schedule.addText("cron", cron.value)
		if zone.given {
			schedule.addText("timezone", zone.value)
		}
		text, err := k.buildJob(ctx, spec, job)
		schedule.add("job", text)
		return schedule.bytes(), err
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		schedule, err := build(cmd.Context(), args[1:])
		if err != nil {
			return err
		}
		return k.save(cmd.Context(), http.MethodPut, args[0], schedule, only)
	}
	return cmd
}
