package cli

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/client"
	"github.com/sluice/sluice/internal/job"
)

const exampleID = "job_5d83b1e06c47f92a9f1c4e7b0d6a8c3e8b5f2a7d1e9c6b40"

func (a *app) jobs() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "jobs",
		Short:   "Find, read, cancel and retry jobs",
		Example: "  sluice jobs list --state dead\n  sluice jobs retry --state dead --target email --finished-since 2h",
	}
	cmd.AddCommand(a.listJobs(), a.showJob(), a.jobBody(), a.cancelJobs(), a.retryJobs())
	return cmd
}

func (a *app) listJobs() *cobra.Command {
	const defaultLimit = 50
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs, newest first",
		Example: `  sluice jobs list --state dead --target email --finished-since 2h
  sluice jobs list --since 2030-01-31T09:00:00Z --until 30m --all --json`,
		Args: arguments(0, 0),
	}
	picked := a.newFilters(cmd)
	limit := newOption(cmd, "limit", "", fmt.Sprintf("the largest `number` of jobs to list (default %d)", defaultLimit),
		parseBetween(1, math.MaxInt))
	all := cmd.Flags().Bool("all", false, "list every job that matches")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *all && limit.given {
			return usagef("give --limit or --all, not both")
		}
		l := listing{collection: "jobs", query: picked.given()}
		if !*all {
			l.limit = cmp.Or(limit.value, defaultLimit)
		}
		return list(cmd.Context(), a, l, []string{"ID", "TARGET", "STATE", "CREATED", "FINISHED", "KEY", "LAST ATTEMPT"}, jobRow)
	}
	return cmd
}

type listedJob struct {
	job.Job
	LastAttempt *job.Attempt `json:"last_attempt"`
}

func jobRow(j listedJob) []string {
	var last string
	if j.LastAttempt != nil {
		last = fmt.Sprintf("#%d %s", j.LastAttempt.Number, clip(result(*j.LastAttempt), 80))
	}
	return []string{j.ID, j.Target, j.State, timeCell(&j.CreatedAt), timeCell(j.FinishedAt), clip(orZero(j.Key), 40), last}
}

// result is how an attempt ended.
func result(a job.Attempt) string {
	var parts []string
	if a.Status != nil {
		parts = append(parts, "HTTP "+strconv.Itoa(*a.Status))
	}
	if a.Error != nil {
		parts = append(parts, *a.Error)
	}
	if a.Interrupted {
		parts = append(parts, "not counted")
	}
	return strings.Join(parts, ", ")
}

func (a *app) showJob() *cobra.Command {
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show a job, its attempts, and what was done to it",
		Example: "  sluice jobs show " + exampleID,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			answer, err := a.call(cmd.Context(), client.Request{Path: path("jobs", args[0]), Expect: client.Field("state")})
			switch {
			case err != nil:
				return err
			case a.json:
				return a.out.json(answer)
			}
			j, err := decode[job.Job](answer)
			if err != nil {
				return err
			}
			fields := slices.DeleteFunc(fieldRows("", answer), func(row []string) bool { return row[0] == "attempts" || row[0] == "history" })
			return cmp.Or(a.out.table(fields), a.printTimeline(&j))
		},
	}
}

// printTimeline prints a job's attempts and events in the order of their times.
func (a *app) printTimeline(j *job.Job) error {
	var text strings.Builder
	for attempts, events := j.Attempts, j.History; len(attempts)+len(events) > 0; {
		if len(events) == 0 || len(attempts) > 0 && attempts[0].StartedAt.Before(events[0].At) {
			writeAttempt(&text, attempts[0])
			attempts = attempts[1:]
		} else {
			writeEvent(&text, events[0])
			events = events[1:]
		}
	}
	_, err := fmt.Fprint(a.out, text.String())
	return err
}

func writeAttempt(text *strings.Builder, attempt job.Attempt) {
	fmt.Fprintf(text, "\nAttempt %d at %s, %s: %s\n", attempt.Number, timeCell(&attempt.StartedAt),
		time.Duration(attempt.DurationMS)*time.Millisecond, escape(result(attempt), ""))
	if attempt.URL != nil {
		fmt.Fprintf(text, "  Sent to %s\n", escape(*attempt.URL, ""))
	}
	if attempt.Location != nil {
		fmt.Fprintf(text, "  Location: %s\n", escape(*attempt.Location, ""))
	}
	// The bar keeps a response from passing for this command's own lines.
	for line := range strings.Lines(cmp.Or(string(attempt.ResponseBytes), attempt.Response)) {
		fmt.Fprintf(text, "  | %s\n", strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	if orZero(attempt.ResponseTruncated) {
		text.WriteString("  The rest of the response was not kept.\n")
	}
}

var eventNames = map[string]string{job.Canceling: "Canceled", job.Replaying: "Replayed", job.Retrying: "Made due"}

func writeEvent(text *strings.Builder, e job.Event) {
	fmt.Fprintf(text, "\n%s at %s", escape(cmp.Or(eventNames[e.Action], e.Action), ""), timeCell(&e.At))
	if e.Was != "" {
		fmt.Fprintf(text, "; it was %s", escape(e.Was, ""))
	}
	if e.FinishedAt != nil {
		fmt.Fprintf(text, " since %s", timeCell(e.FinishedAt))
	}
	text.WriteString("\n")
}

func (a *app) jobBody() *cobra.Command {
	return &cobra.Command{
		Use:   "body ID",
		Short: "Print a job's body",
		Long: `Prints a job's body. A file or a pipe gets its very bytes; on a terminal, control characters are escaped.
With --json it prints {"body_base64": "..."}.`,
		Example: "  sluice jobs body " + exampleID + " > body.json",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			body, err := a.call(cmd.Context(), client.Request{Path: path("jobs", args[0], "body"), Expect: client.Attachment})
			switch {
			case err != nil:
				return err
			case a.json:
				var answer object
				answer.addText("body_base64", base64.StdEncoding.EncodeToString(body))
				return a.out.json(answer.bytes())
			case terminal(mode(a.process.Stdout)):
				_, err = fmt.Fprintln(a.out, strings.TrimSuffix(string(body), "\n"))
				return err
			}
			return a.out.raw(body)
		},
	}
}
