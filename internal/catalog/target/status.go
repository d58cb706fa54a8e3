package target

import (
	"time"
)

// States lists those that a target can be in.
var States = []string{"active", "paused", "held", "down"}

// Status says whether a target gets deliveries, and if not, why.
type Status struct {
	State  string     `json:"state" ref:"TargetState"`
	Reason *string    `json:"reason"`
	Until  *time.Time `json:"until" doc:"The end of a hold, or the next probe."`
}
