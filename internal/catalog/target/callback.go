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

// queueCallbackChecks refuses a callback that a change has pointed at a target that can't take it. A fault goes through place.
// The checks must run once t is saved, since a target may name itself.
func queueCallbackChecks(batch *pgx.Batch, before, t *Target, place func(error) error) {
	for _, callback := range []struct{ field, was, name string }{
		{"on_success", before.OnSuccess, t.OnSuccess}, {"on_dead", before.OnDead, t.OnDead},
	} {
		if callback.name == "" || callback.name == callback.was {
			continue
		}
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
