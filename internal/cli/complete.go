package cli

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// plainName is what may be offered to a shell, which could expand anything else.
var plainName = regexp.MustCompile(`^[\w.:\[\]-]+$`)

// names completes the names in a collection. It offers what it has after a moment, and says nothing of a failure.
func (a *app) names(collection string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		_, _ = a.pages(ctx, listing{path: "/v1/" + collection}, func(items []json.RawMessage) error {
			for _, item := range items {
				var thing struct{ Name string }
				err := json.Unmarshal(item, &thing)
				if err == nil && plainName.MatchString(thing.Name) && strings.HasPrefix(thing.Name, prefix) {
					names = append(names, thing.Name)
				}
			}
			return nil
		})
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func choices(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// inTurn completes each argument with the function in its place.
func inTurn(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(args)](cmd, args, prefix)
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag is missing, which every run would show.
	}
}
