package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/dbwatch/governor"
)

func budgetCommands(k kind) []*cobra.Command {
	header := []string{"NAME", "MODE", "MAX CONCURRENT", "MAX DURATION", "MATCH", "STATUS", "REASON"}
	return []*cobra.Command{listCommand(k, header, budgetRow), putBudget(k), listBudgetActions(k)}
}

func budgetRow(b governor.Budget) []string {
	var concurrent, duration string
	if b.MaxConcurrent != nil {
		concurrent = strconv.Itoa(*b.MaxConcurrent)
	}
	if b.MaxDuration != nil {
		duration = b.MaxDuration.String()
	}
	var match []string
	for _, part := range [][2]string{{"role", b.Match.Role}, {"application", b.Match.ApplicationName}, {"tags", b.Match.Tags.String()}} {
		if part[1] != "" {
			match = append(match, part[0]+" "+part[1])
		}
	}
	return []string{b.Name, b.Mode, concurrent, duration, clip(strings.Join(match, ", "), 80), b.Status.State, orZero(b.Status.Reason)}
}

func putBudget(k kind) *cobra.Command {
	cmd := k.command("put", "Create or replace a budget", nil)
	cmd.Long = cmd.Short + ". It applies to the sessions that match all of --tag, --application-name and --role."
	cmd.Example = `  sluice budgets put analytics --tag action=analytics --max-concurrent 1 --max-duration 5m --mode enforce
  sluice budgets put analytics --file analytics.json`
	tags := cmd.Flags().StringArray("tag", nil, "match queries whose comments have this `key=value`; may be repeated")
	application := newOption(cmd, "application-name", "", "match sessions with this application `name`", parseText)
	role := newOption(cmd, "role", "", "match sessions that logged in as this `role`", parseText)
	concurrent := newOption(cmd, "max-concurrent", "", "the largest `number` that may run at once", parseBetween(1, math.MaxInt32))
	duration := newOption(cmd, "max-duration", "", "the longest `duration` of a transaction, such as 5m", parseText)
	mode := newOption(cmd, "mode", "", "the `mode`: warn only reports, and enforce cancels (default warn)",
		parseOneOf(governor.Warn, governor.Enforce))
	completeFlag(cmd, "mode", choices(governor.Warn, governor.Enforce))
	file := newOption(cmd, "file", "f", "read the whole budget from this JSON or YAML `file`, or - for standard input", parsePath)
	only := k.newConditions(cmd, http.MethodPut)
	build := func(ctx context.Context) ([]byte, error) {
		var budget object
		for _, tag := range *tags {
			key, value, found := strings.Cut(tag, "=")
			if _, err := parseText(tag); err != nil || !found {
				return nil, usagef("write each --tag as KEY=VALUE in UTF-8, such as action=analytics")
			}
			budget.at("match").at("tags").addText(key, value)
		}
		if application.given {
			budget.at("match").addText("application_name", application.value)
		}
		if role.given {
			budget.at("match").addText("role", role.value)
		}
		if concurrent.given {
			budget.add("max_concurrent", []byte(strconv.Itoa(concurrent.value)))
		}
		if duration.given {
			budget.addText("max_duration", duration.value)
		}
		if mode.given {
			budget.addText("mode", mode.value)
		}
		switch {
		case file.given == (len(budget.members) > 0):
			return nil, usagef("give the budget either with flags, such as --tag and --max-concurrent, or with --file")
		case file.given:
			return k.readSettings(ctx, file.value)
		}
		return budget.bytes(), nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		budget, err := build(cmd.Context())
		if err != nil {
			return err
		}
		return k.save(cmd.Context(), http.MethodPut, args[0], budget, only)
	}
	return cmd
}

func listBudgetActions(k kind) *cobra.Command {
	const newest = 50
	cmd := k.command("actions", "List what was done for a budget, or would have been, newest first", nil)
	limit := newOption(cmd, "limit", "", fmt.Sprintf("the largest `number` of actions to list (default %d)", newest),
		parseBetween(1, math.MaxInt))
	all := cmd.Flags().Bool("all", false, "list every action that is on record")
	cmd.MarkFlagsMutuallyExclusive("limit", "all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l := listing{collection: strings.TrimPrefix(k.path(args[0], "actions"), "/v1/")}
		if !*all {
			l.limit = cmp.Or(limit.value, newest)
		}
		header := []string{"TIME", "ACTION", "REASON", "RESULT", "PID", "ROLE", "APPLICATION", "RAN FOR", "TAGS"}
		return list(cmd.Context(), k.app, l, header, func(a governor.Action) []string {
			ran := time.Duration(a.DurationMS) * time.Millisecond
			return []string{timeCell(&a.At), a.Action, a.Reason, a.Result, fmt.Sprint(a.PID), a.Role, a.ApplicationName,
				ran.String(), clip(a.Tags.String(), 80)}
		})
	}
	return cmd
}
