package job

import (
	"slices"
	"time"
)

// An Event's actions.
const (
	Canceling = "cancel"
	// Replaying put a finished job back in the queue.
	Replaying = "replay"
	// Retrying made a scheduled job due at once.
	Retrying     = "retry"
	Rescheduling = "reschedule"
)

// Event is something that a user did to a job.
type Event struct {
	At     time.Time `json:"at"`
	Action string    `json:"action" enum:"cancel,replay,retry,reschedule" doc:"retry made a scheduled job due at once."`
	// Was is the job's state before. It is empty for a retry or a replay of which only the time was kept.
	Was        string     `json:"was,omitempty" ref:"JobState" doc:"Its state before."`
	DueAt      *time.Time `json:"due_at,omitempty" doc:"The due time that the action set."`
	FinishedAt *time.Time `json:"finished_at,omitempty" doc:"When a job that was replayed had ended."`
}

// NotBefore returns the time that the job was enqueued for, unless a retry or a reschedule has set that aside.
func (d Details) NotBefore() *time.Time {
	if d.RetriedAt != nil || d.rescheduled {
		return nil
	}
	return d.RunAt
}

// withRetry adds the job's last retry to a history that lacks it, as those of the first release's jobs do.
func withRetry(history []Event, at *time.Time) []Event {
	if at == nil || slices.ContainsFunc(history, func(e Event) bool { return e.At.Equal(*at) }) {
		return history
	}
	history = append(history, Event{At: *at, Action: Retrying, DueAt: at})
	slices.SortStableFunc(history, func(a, b Event) int { return a.At.Compare(b.At) })
	return history
}
