package target

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/wire"
)

// States lists those that a target can be in.
var States = []string{"active", "paused", "held", "down"}

// StateSchema describes one of States.
var StateSchema = wire.Enum(States...).Named("TargetState")

// Status says whether a target gets deliveries, and if not, why.
type Status struct {
	State  string     `json:"state" ref:"TargetState"`
	Reason *string    `json:"reason"`
	Until  *time.Time `json:"until" doc:"The end of a hold, or the next probe."`
}

// ReadState returns the state that v names.
func ReadState(v input.Value) (string, error) {
	state, err := v.Text()
	if err == nil && !slices.Contains(States, state) {
		return "", v.Errorf("%s is not one of %s", problem.Quote(state), strings.Join(States, ", "))
	}
	return state, err
}
