package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/access/audit"
)

func (a *app) audit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List who changed what, newest first",
		Example: "  sluice audit --name billing.invoices\n  sluice audit --actor billing --since 2h --all --json",
		Args:    arguments(0, 0),
	}
	l := listing{path: "/v1/audit", query: queryFlags(cmd, audit.FilterFields), things: "entries"}
	l.limitFlags(cmd, l.things)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return list(cmd.Context(), a, l, []string{"TIME", "ACTOR", "VIA", "ACTION", "KIND", "NAME", "COUNT", "FIELDS"}, func(e audit.Entry) []string {
			var count string
			if e.Count != nil {
				count = fmt.Sprint(*e.Count)
			}
			return []string{timeCell(&e.At), e.Actor, e.Via, e.Action, e.Kind, e.Name, count, clip(strings.Join(e.Fields, ","), 80)}
		})
	}
	return cmd
}
