package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/job"
)

const waitHelp = `It prints the job's last response, or with --json the job. The exit code is 8 if the job is dead or canceled,
and 9 if --wait-limit runs out first.`

func (a *app) waitForJob() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait ID",
		Short:   "Wait until a job has finished",
		Long:    "Waits until a job has finished.\n" + waitHelp,
		Example: "  sluice jobs wait " + exampleID + " --wait-limit 10m",
		Args:    arguments(1, 1),
	}
	limit := waitLimitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A wrong address must fail, and not be waited out.
		if _, err := a.call(cmd.Context(), get(path("jobs", args[0]), client.Field("state"))); err != nil {
			return err
		}
		return a.await(cmd.Context(), args[0], limit.value)
	}
	return cmd
}

func waitLimitFlag(cmd *cobra.Command) *option[time.Duration] {
	return newOption(cmd, "wait-limit", "", "the longest `duration` to wait for the job (default no limit)", parseTimeout)
}

// await needs a.api. A limit of 0 is none.
func (a *app) await(ctx context.Context, id string, limit time.Duration) error {
	bounded := ctx
	if limit > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	j, err := a.api.Wait(bounded, id)
	if err != nil && bounded.Err() != nil {
		return &Exit{Unfinished, fmt.Errorf("the job has not finished; `sluice jobs wait %s` waits for it again", id)}
	}
	if err == nil && a.json {
		err = a.out.json(j.JSON)
	} else if err == nil {
		err = a.printResponse(ctx, id)
		// A job may have no response, and a token may be unable to read it. Its state still counts.
		if client.OutcomeOf(err) == client.Refused {
			a.err.note("Note: %v.", err)
			err = nil
		}
	}
	switch {
	case err != nil:
		return &Exit{Partial, fmt.Errorf("%s: %w", id, err)}
	case j.State == job.Succeeded:
		return nil
	case j.ReplacedBy != "":
		return &Exit{Unsuccessful, errors.New("the job was replaced by " + j.ReplacedBy)}
	case j.Error != "":
		return &Exit{Unsuccessful, errors.New("the job is dead: " + j.Error)}
	}
	return &Exit{Unsuccessful, errors.New("the job is " + j.State)}
}

func (a *app) jobResponse() *cobra.Command {
	return &cobra.Command{
		Use:   "response ID",
		Short: "Print a job's last response",
		Long: `Prints as much of a job's last response as its target's max_response kept, in the manner of jobs body.
With --json it prints {"body_base64": "..."}.`,
		Example: "  sluice jobs response " + exampleID + " > result.json",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.printResponse(cmd.Context(), args[0]) },
	}
}

func (a *app) printResponse(ctx context.Context, id string) error {
	body, err := a.call(ctx, get(path("jobs", id, "response"), func(answer client.Answer) bool {
		if answer.Header.Get("Sluice-Truncated") == "true" {
			a.err.note("The rest of the response was not kept. The target's max_response says how much is.")
		}
		return client.Attachment(answer)
	}))
	if err != nil {
		return err
	}
	return a.printBytes(body)
}

func (a *app) rescheduleJob() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reschedule ID",
		Short:   "Move a waiting job to another time",
		Example: "  sluice jobs reschedule " + exampleID + " --delay 2h",
		Args:    arguments(1, 1),
	}
	var when object
	for _, field := range job.TimeFields {
		when.flag(cmd, field.Name, field.Is, field.Flag)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(when.members) != 1 {
			return usagef("give one of --delay and --run-at")
		}
		var j job.Summary
		request := post(path("jobs", args[0], "reschedule"), client.Into(&j, "state"))
		request.Body = when.bytes()
		answer, err := a.call(cmd.Context(), request)
		if err != nil {
			return err
		}
		if j.State != job.Scheduled {
			return afterChange(a.print(answer, args[0]+" is now "+j.State+"."))
		}
		return afterChange(a.print(answer, args[0]+" is now scheduled for "+timeCell(j.NextAttemptAt)+"."))
	}
	return cmd
}

// reportOnJob is for a script that finishes a job later. The token comes as a variable, where other users can't read it.
func (a *app) reportOnJob(report job.Report, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     string(report) + " ID [RESPONSE]",
		Short:   short,
		Long:    short + ".\nSLUICE_TOKEN must be the Sluice-Attempt-Token of its request. RESPONSE is text, or @FILE, or - for standard input.",
		Example: "  SLUICE_TOKEN=$ATTEMPT_TOKEN sluice jobs " + string(report) + " " + exampleID,
		Args:    arguments(1, 2),
	}
	if report == job.Extend {
		cmd.Use, cmd.Args = "extend ID", arguments(1, 1)
		cmd.Long = short + ".\nSLUICE_TOKEN must be the Sluice-Attempt-Token of its request."
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var j job.Summary
		request := post(path("jobs", args[0], string(report)), client.Into(&j, "state"))
		if len(args) == 2 {
			if request.Body, err = a.readBody(cmd.Context(), args[1]); err != nil {
				return err
			}
		}
		answer, err := a.call(cmd.Context(), request)
		if err != nil {
			return err
		}
		return afterChange(a.print(answer, args[0]+" is now "+j.State+"."))
	}
	return cmd
}
