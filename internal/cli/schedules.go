package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/wire"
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
	var settings object
	var spec *jobSpec
	addJob := func(ctx context.Context, args []string) error {
		switch {
		case settings.has("cron") != (len(args) > 0), settings.has("timezone") && len(args) == 0:
			return usagef("give either a target or URL with --cron, or the whole schedule with --file")
		case len(args) == 0:
			return spec.refuseWithFile()
		}
		text, err := k.buildJob(ctx, spec, args)
		settings.add("job", text)
		return err
	}
	cmd := k.saveCommand("put", http.MethodPut, "Create or replace a schedule", "as a target or URL with --cron", &settings, addJob)
	cmd.Use, cmd.Args = cmd.Use+" [TARGET|URL [BODY]]", arguments(1, 3)
	cmd.Long = cmd.Short + ". Its job is given as for \"sluice enqueue\".\n" + bodyHelp
	cmd.Example = `  sluice schedules put nightly reports '{"kind": "sales"}' --cron '0 2 * * *' --timezone Europe/Oslo
  sluice schedules put ping https://app.example.com/ping --cron '@every 30s'
  sluice schedules put nightly --file nightly.json`
	cmd.ValidArgsFunction = inTurn(k.names(k.Plural()), k.names("targets"))
	spec = k.newJobSpec(cmd, true)
	settings.flag(cmd, "cron", wire.Text, "when to enqueue the job: an `expression` of five fields, or such as '@every 30s'")
	settings.flag(cmd, "timezone", wire.Text, "the IANA time `zone` of the expression (default UTC)")
	return cmd
}
