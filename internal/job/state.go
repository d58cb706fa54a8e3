package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/problem"
)

// A job's states.
const (
	Scheduled = "scheduled"
	Ready     = "ready"
	Running   = "running"
	Succeeded = "succeeded"
	Dead      = "dead"
	Canceled  = "canceled"
)

// Unfinished stands, in a filter, for the first three states.
const Unfinished = "unfinished"

// States lists them all.
var States = []string{Scheduled, Ready, Running, Succeeded, Dead, Canceled}

// Finished reports whether a job in this state has ended.
func Finished(state string) bool { return state == Succeeded || state == Dead || state == Canceled }

func unfinished(state string) bool { return !Finished(state) }

// only returns those of the states that pass the test.
func only(states []string, test func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(states), func(state string) bool { return !test(state) })
}

// ParseStates reads states, or [Unfinished], with commas between them. It returns each once, in the order of [States].
func ParseStates(text string) ([]string, error) {
	named := map[string]bool{}
	for word := range strings.SplitSeq(text, ",") {
		state := strings.ToLower(strings.TrimSpace(word))
		if state == "cancelled" {
			state = Canceled
		}
		if state != Unfinished && !slices.Contains(States, state) {
			return nil, fmt.Errorf("%s is not one of %s, %s", problem.Quote(word), strings.Join(States, ", "), Unfinished)
		}
		named[state] = true
	}
	return only(States, func(state string) bool { return named[state] || named[Unfinished] && unfinished(state) }), nil
}
