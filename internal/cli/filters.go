package cli

import (
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/job"
	"github.com/spf13/cobra"
)

// filters are the flags that pick jobs, by the API's names for them.
type filters map[string]*option[string]

func (a *app) newFilters(cmd *cobra.Command) filters {
	f := filters{}
	for _, field := range job.FilterFields {
		parse := parseText
		switch {
		case field.Name == "state":
			parse = parseStates
		case field.Is.IsTime:
			parse = parsePast
		}
		f[field.Name] = newOption(cmd, flagName(field.Name), "", field.Flag, parse)
	}
	completeFlag(cmd, "state", choices(job.FilterStates...))
	completeFlag(cmd, "target", a.names("targets"))
	return f
}

func parseStates(text string) (string, error) {
	named, err := job.ParseStates(text)
	return strings.Join(named, ","), err
}

// given returns those that are on the command line.
func (f filters) given() url.Values {
	values := url.Values{}
	for name, o := range f {
		if o.given {
			values.Set(name, o.value)
		}
	}
	return values
}
