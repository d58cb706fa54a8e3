package target

import (
	"time"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/wire"
)

const (
	defaultResponse = 4 * input.KiB
	// LongestResponse is the highest max_response.
	LongestResponse = input.MiB

	// The values of priority_scope. The first is the default, and is stored as none.
	keyScope, targetScope = "key", "target"
)

// ResponseKept is how many bytes of an answer are stored.
func (s *Settings) ResponseKept() int {
	if s.MaxResponse == nil {
		return int(defaultResponse)
	}
	return int(*s.MaxResponse)
}

// RanksAcrossKeys reports whether a higher priority starts first whatever its key.
func (s *Settings) RanksAcrossKeys() bool { return s.PriorityScope == targetScope }

var timingFields = wire.Fields[edit]{
	{Name: "max_age", Is: wire.Duration, Doc: "No attempt starts later than this after a job is first due. Up to 365d.",
		Read: func(e *edit, v input.Value) error { return set(&e.MaxAge, 0, v, durationUpTo(365*input.Day)) }},
	{Name: "finish_later", Is: wire.Duration, Doc: "A 202 leaves the job running for up to this long, until the receiver reports. 1s to 30d.",
		Read: func(e *edit, v input.Value) error {
			return set(&e.FinishLater, 0, v, func(v input.Value) (input.Duration, error) { return v.DurationBetween(time.Second, 30*input.Day) })
		}},
	{Name: "max_response", Is: wire.Size, Doc: "How much of an answer is kept, 0 to 1MiB. 4KiB by default.",
		Read: func(e *edit, v input.Value) error { return set(&e.MaxResponse, nil, v, readMaxResponse) }},
	{Name: "priority_scope", Is: wire.Enum(keyScope, targetScope), Doc: "With target, a higher priority starts first across keys. key by default.",
		Read: func(e *edit, v input.Value) error { return set(&e.PriorityScope, "", v, readPriorityScope) }},
}

func readMaxResponse(v input.Value) (*input.Size, error) {
	size, err := v.SizeBetween(0, LongestResponse)
	if size == defaultResponse {
		return nil, err
	}
	return &size, err
}

func readPriorityScope(v input.Value) (string, error) {
	switch text, err := v.Text(); {
	case err != nil:
		return "", err
	case catalog.Fold(text) == keyScope:
		return "", nil
	case catalog.Fold(text) == targetScope:
		return targetScope, nil
	default:
		return "", v.Errorf("%s is not one of %s, %s", problem.Quote(text), keyScope, targetScope)
	}
}

func (e *edit) checkTiming() error {
	switch {
	case e.FinishLater > 0 && e.Batch.On():
		return problem.Invalid.Errorf("finish_later, batch: a batch's jobs end with its answer; go without one of the two")
	case e.ResponseKept() > int(defaultResponse) && e.Batch.On():
		return problem.Invalid.Errorf("max_response, batch: every job of a batch would keep the answer; go without batches, or set at most 4KiB")
	case e.RanksAcrossKeys() && e.PerKey.Ordered:
		return problem.Invalid.Errorf("priority_scope, per_key.ordered: an ordered key's jobs go in the order enqueued, whatever their priority; " +
			"go without one of the two")
	}
	return nil
}
