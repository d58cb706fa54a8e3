package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/job"
)

func (a *app) enqueue() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enqueue [TARGET|URL [BODY]]",
		Short: "Enqueue one job, or the jobs in a file",
		Long: "With a target or a URL, enqueues one job and prints its id.\n" + bodyHelp + "\n\nWith --wait it waits until that job has finished. " + waitHelp + `

Without one, reads jobs from --file or standard input: JSON Lines or a JSON array, of any length. They go in
batches, each stored whole or not at all. If it has to stop, it says which lines went in and how to go on.`,
		Example: `  sluice enqueue email '{"to": "ada@example.com"}' --delay 10m --key tenant-7
  sluice enqueue https://app.example.com/hook @order.json --idempotency-key order-42
  sluice enqueue thumbnails - --content-type image/png < logo.png
  sluice enqueue render '{"order": 42}' --wait > invoice.pdf
  sluice enqueue --file jobs.jsonl
  jq -c '.[] | {target: "email", body: .}' users.json | sluice enqueue`,
		Args:              arguments(0, 2),
		ValidArgsFunction: inTurn(a.names("targets")),
	}
	spec := a.newJobSpec(cmd, false)
	file := newOption(cmd, "file", "f", "read jobs from this `file`, or - for standard input", parsePath)
	skip := newOption(cmd, "skip", "", "pass over this `number` of jobs at the file's start, to go on after a stop",
		parseBetween(0, math.MaxInt))
	size := newOption(cmd, "batch-size", "", fmt.Sprintf("the largest `number` of jobs in a request (default %d)", defaultBatch),
		parseBetween(1, job.MaxBatch))
	wait := cmd.Flags().Bool("wait", false, "wait until the job has finished, and print its response")
	limit := waitLimitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A lone - stands for --file -. Any other argument describes one job.
		one := len(args) > 0 && (args[0] != stdin || len(args) > 1 || file.given)
		switch {
		case one && (file.given || skip.given || size.given):
			return usagef("--file, --skip and --batch-size are for jobs that name their own targets; for one job's body, write @FILE")
		case one && (*wait || limit.given):
			return a.enqueueAndWait(cmd.Context(), spec, args, limit.value)
		case one:
			return a.enqueueOne(cmd.Context(), spec, args)
		case *wait || limit.given:
			return usagef("--wait is for one job, which is given as arguments")
		case len(args) == 0 && !file.given && terminal(mode(a.process.Stdin)):
			return usagef("give a target or a URL, or jobs with --file or on standard input")
		}
		if err := spec.refuseWithFile(); err != nil {
			return err
		}
		l := &load{app: a, name: cmp.Or(file.value, stdin), stored: span{before: skip.value}, batchSize: cmp.Or(size.value, defaultBatch)}
		return l.run(cmd.Context())
	}
	return cmd
}

func (a *app) enqueueOne(ctx context.Context, spec *jobSpec, args []string) error {
	id, answer, err := a.store(ctx, spec, args)
	if err != nil {
		return err
	}
	if err := a.print(answer, id); err != nil {
		return fmt.Errorf("%s: %w", escape(id, ""), afterChange(err))
	}
	return nil
}

// enqueueAndWait tells the id first, so that it is not lost if the wait is cut short.
func (a *app) enqueueAndWait(ctx context.Context, spec *jobSpec, args []string, limit time.Duration) error {
	id, _, err := a.store(ctx, spec, args)
	if err != nil {
		return err
	}
	a.err.note("Waiting for %s.", id)
	return a.await(ctx, id, limit)
}

func (a *app) store(ctx context.Context, spec *jobSpec, args []string) (id string, answer []byte, err error) {
	body, err := a.buildJob(ctx, spec, args)
	if err != nil {
		return "", nil, err
	}
	var receipt job.Receipt
	request := post("/v1/jobs", client.Into(&receipt, "duplicate"))
	request.Body = body
	answer, err = a.call(ctx, request)
	switch outcome := client.OutcomeOf(err); {
	case outcome == client.InDoubt && spec.fields.has("idempotency_key"):
		return "", nil, advise(Partial, err, "The job may have been stored. It has an idempotency key, so it is safe to repeat the command.")
	case outcome == client.Refused && len(args) == 1 && a.modeOf(args[0]).IsRegular():
		return "", nil, fmt.Errorf("%w; to read jobs from the file of that name, use --file", err)
	case err != nil:
		return "", nil, err
	}
	if receipt.Duplicate && !a.json {
		state := receipt.State
		if state == job.Scheduled {
			state += " for " + timeCell(receipt.NextAttemptAt)
		}
		a.err.note("The idempotency key belongs to this earlier job, which is %s. No job was added.", state)
	}
	return receipt.ID, answer, nil
}
