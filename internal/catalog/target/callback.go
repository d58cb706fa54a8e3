package target

import (
	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
)

func readCallback(v input.Value) (string, error) {
	name, err := v.Text()
	if err == nil && name == "" {
		return "", v.Errorf("is empty; write null for no callback")
	}
	return catalog.Fold(name), err
}

type callback struct{ field, name string }

// changedCallbacks returns those that a change has pointed at another target.
func changedCallbacks(before, after *Target) (changed []callback) {
	if after.OnSuccess != "" && after.OnSuccess != before.OnSuccess {
		changed = append(changed, callback{"on_success", after.OnSuccess})
	}
	if after.OnDead != "" && after.OnDead != before.OnDead {
		changed = append(changed, callback{"on_dead", after.OnDead})
	}
	if after.OnDisable != "" && after.OnDisable != before.OnDisable {
		changed = append(changed, callback{"on_disable", after.OnDisable})
	}
	return changed
}

// queueCallbackChecks refuses a callback that a change has pointed at a target that can't take it. A fault goes through place.
// The checks must run once t is saved, since a target may name itself.
func queueCallbackChecks(batch *pgx.Batch, before, t *Target, place func(error) error) {
	for _, callback := range changedCallbacks(before, t) {
		batch.Queue("select fault from sluice.callback_fault($1, $2)", callback.field, callback.name).QueryRow(func(row pgx.Row) error {
			var fault *string
			err := row.Scan(&fault)
			if err != nil || fault == nil {
				return err
			}
			return place(problem.Invalid.Errorf("%s", *fault))
		})
	}
}
