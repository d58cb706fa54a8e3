package cli

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/job"
	"github.com/spf13/cobra"
)

// filters are the flags that pick jobs, by the API's names for them.
type filters map[string]*option[string]

func (a *app) newFilters(cmd *cobra.Command) filters {
	f := filters{}
	add := func(flag, usage string, parse func(string) (string, error)) {
		f[strings.ReplaceAll(flag, "-", "_")] = newOption(cmd, flag, "", usage, parse)
	}
	states := append(slices.Clone(job.States), job.Unfinished)
	add("state", "only jobs in these `states`, with commas between them: "+strings.Join(states, ", "), func(text string) (string, error) {
		named, err := job.ParseStates(text)
		return strings.Join(named, ","), err
	})
	add("target", "only jobs of the target with this `name`", parseText)
	add("key", "only jobs with this `key`", parseText)
	add("idempotency-key", "only jobs with this idempotency `key`", parseText)
	add("parent", "only children of the job with this `id`", parseText)
	add("since", "only jobs created since this `time`, or since so long ago, such as 2h", parsePast)
	add("until", "only jobs created before this `time`, or before so long ago", parsePast)
	add("finished-since", "only jobs that finished since this `time`, or since so long ago", parsePast)
	add("finished-until", "only jobs that finished before this `time`, or before so long ago", parsePast)
	completeFlag(cmd, "state", choices(states...))
	completeFlag(cmd, "target", a.names("targets"))
	return f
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
