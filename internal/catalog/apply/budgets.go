package apply

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/dbwatch/governor"
)

func putBudgets(ctx context.Context, tx pgx.Tx, o Options, entries []entry) (changes []Change, err error) {
	for _, e := range entries {
		before, after, err := governor.Put(ctx, tx, e.name, e.fields, o.Owner, target.Terms{Spelling: e.spelling})
		if err != nil {
			return nil, e.place(err)
		}
		var fields []string
		if before != nil {
			if err := o.mayTake(e, orZero(before.Owner)); err != nil {
				return nil, err
			}
			fields = differing([]field{
				{"match", before.Match.Equal(after.Match)},
				{"max_concurrent", orZero(before.MaxConcurrent) == orZero(after.MaxConcurrent)},
				{"max_duration", orZero(before.MaxDuration) == orZero(after.MaxDuration)},
				{"mode", before.Mode == after.Mode},
				{"owner", orZero(before.Owner) == o.Owner},
			})
		}
		changes = append(changes, putChange(e.name, before == nil, len(fields) > 0, fields))
	}
	return changes, nil
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func dropBudgets(ctx context.Context, tx pgx.Tx, owner string, keep []string) (changes []Change, err error) {
	dropped, err := governor.DeleteOwned(ctx, tx, owner, keep)
	for _, name := range dropped {
		changes = append(changes, Change{Name: name, Action: Delete})
	}
	return changes, err
}
