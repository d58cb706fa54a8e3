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
		_, _ = a.pages(ctx, listing{collection: collection}, func(items []json.RawMessage) error {
			for _, item := range items {
				thing, err := decode[struct{ Name string }](item)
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

// atPosition completes only the argument that has this many before it.
func atPosition(position int, complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) != position {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag is missing, which every run would show.
	}
}
