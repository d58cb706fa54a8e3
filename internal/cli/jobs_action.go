package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/job"
)

// action is what can be done to jobs by id or by filter. verb is the last part of its routes.
type action struct {
	*app
	verb, done string
}

const pickHelp = `

Give ids, or filters%s. With filters it takes as long as the work, and an
interrupt stops it part of the way.`

func (a *app) cancelJobs() *cobra.Command {
	return action{a, "cancel", "Canceled"}.command("Cancel jobs",
		"Cancels jobs, so that no further attempt starts. A running job ends its attempt first.",
		"  sluice jobs cancel --state unfinished --target email\n"+
			"  sluice jobs cancel --state scheduled --target email --key tenant-7 --dry-run")
}

func (a *app) retryJobs() *cobra.Command {
	return action{a, "retry", "Retried"}.command("Send finished jobs again, or waiting ones now",
		"Sends finished jobs again, with the same ids and fresh attempts. A waiting job runs now.",
		"  sluice jobs retry --state dead --target email --finished-since 2h\n  sluice jobs retry --state dead --dry-run")
}

func (a *app) deleteJobs() *cobra.Command {
	return action{a, "delete", "Erased"}.command("Erase finished jobs",
		"Erases finished jobs with their bodies, responses and callbacks. This can't be undone. Unfinished ones are skipped.",
		"  sluice jobs delete --key user-7\n  sluice jobs delete --key user-7 --target email --dry-run")
}

func (act action) erases() bool { return act.verb == "delete" }

func (act action) command(short, long, example string) *cobra.Command {
	required, wanted := ", of which --state is required", "filters that include --state"
	if act.erases() {
		required, wanted = "", "filters such as --key"
	}
	cmd := &cobra.Command{
		Use:     act.verb + " [ID...]",
		Short:   short,
		Long:    long + fmt.Sprintf(pickHelp, required),
		Example: fmt.Sprintf("%s\n  sluice jobs %s %s", example, act.verb, exampleID),
		Args:    arguments(0, -1),
	}
	filters := act.filterFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "count the jobs that match the filters, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		switch {
		case len(ids) > 0 && (len(filters) > 0 || *dryRun):
			return usagef("filters and --dry-run can't be given with ids")
		case len(ids) > 0:
			return act.byID(cmd.Context(), ids)
		case len(filters) == 0, !filters.Has("state") && !act.erases():
			return usagef("give the ids of the jobs to %s, or %s", act.verb, wanted)
		default:
			return act.byFilter(cmd.Context(), filters, *dryRun)
		}
	}
	return cmd
}

// byID goes on past a job that is refused, and stops at a failure that the next would meet too.
func (act action) byID(ctx context.Context, ids []string) error {
	defer outliveStdout()()
	done := 0
	for i, id := range ids {
		var j job.Summary
		request := post(path("jobs", id, act.verb), client.Into(&j, "state"))
		if act.erases() {
			j.State, request = "erased", client.Request{Method: http.MethodDelete, Path: path("jobs", id), Expect: client.NoContent}
		}
		answer, err := act.call(ctx, request)
		if err == nil {
			done++
			err = afterChange(act.print(answer, id+act.outcome(j.State)))
		}
		failure, _ := errors.AsType[*client.Error](err)
		switch {
		case err == nil:
		case len(ids) == 1:
			return err
		case failure != nil && failure.Outcome == client.Refused &&
			failure.Status != http.StatusUnauthorized && failure.Status != http.StatusForbidden:
			act.err.note("%s: %v", id, err)
		case done == 0 && client.OutcomeOf(err) != client.InDoubt:
			return err
		default:
			return advise(Partial, fmt.Errorf("%s: %w", id, err),
				fmt.Sprintf("%s %d of %d jobs, and did not try the %d after this one.", act.done, done, len(ids), len(ids)-i-1))
		}
	}
	return shortfall(done, len(ids)-done, fmt.Errorf("could not %s %d of %d jobs", act.verb, len(ids)-done, len(ids)))
}

// shortfall gives err its exit code if any jobs were left undone, and is nil otherwise.
func shortfall(done, undone int, err error) error {
	switch {
	case undone == 0:
		return nil
	case done == 0:
		return &Exit{Refused, err}
	}
	return &Exit{Partial, err}
}

func (act action) outcome(state string) string {
	if act.verb == "cancel" && state == job.Running {
		return " is running; no attempt will follow this one."
	}
	return " is now " + state + "."
}

func (act action) byFilter(ctx context.Context, filters url.Values, dryRun bool) error {
	var tally job.Tally
	request := post("/v1/jobs/"+act.verb, client.Into(&tally, "count"))
	request.Query, request.DryRun, request.Patient = filters, dryRun, true
	request.Query.Set("dry_run", strconv.FormatBool(dryRun))
	began := time.Now()
	answer, err := act.call(ctx, request)
	if client.OutcomeOf(err) == client.InDoubt {
		advice := "It may have got through some of the jobs, or all. The same command with --dry-run counts those that match now."
		states := strings.Split(filters.Get("state"), ",")
		if act.verb == "retry" && slices.ContainsFunc(states, job.Finished) && !filters.Has("finished_until") {
			advice += " Add --finished-until " + began.UTC().Format(time.RFC3339Nano) + " to leave out those that have run again since."
		}
		return advise(Partial, err, advice)
	} else if err != nil {
		return err
	}
	// No match may mean a misspelled target.
	if filters.Has("target") && tally.Count+tally.Skipped == 0 {
		_, missing := act.call(ctx, get(path("targets", filters.Get("target")), client.Field("name")))
		if failure, ok := errors.AsType[*client.Error](missing); ok && failure.Status == http.StatusNotFound {
			act.err.note("Note: %v.", missing)
		}
	}
	if dryRun {
		return act.print(answer, fmt.Sprintf("Would %s %s.", act.verb, count(tally.Count, "job")))
	}
	if err := act.print(answer, fmt.Sprintf("%s %s.", act.done, count(tally.Count, "job"))); err != nil {
		return afterChange(err)
	}
	return shortfall(tally.Count, tally.Skipped,
		fmt.Errorf("could not %s %s that matched; `sluice jobs %[1]s ID` gives the reason for one", act.verb, count(tally.Skipped, "job")))
}
