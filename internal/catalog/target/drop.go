package target

import (
	"context"
	_ "embed"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
)

var (
	//go:embed sql/uses.sql
	usesSQL string
	//go:embed sql/retire.sql
	retireSQL string
	//go:embed sql/first_use.sql
	firstUseSQL string
)

func (kindStore) Undeclared(ctx context.Context, tx catalog.Tx, owner string, keep []string) ([]string, error) {
	return catalog.Names(ctx, tx, `
		select name from sluice.targets
		where owner = $1 and (retired_at is null and name not in (select unnest($2::text[])) and name like any ($3)) is true`,
		owner, keep, tx.By.Scope().Like())
}

// Drop has the targets retire, and deletes at once those that have nothing left to do.
func (kindStore) Drop(ctx context.Context, tx catalog.Tx, owner string, keep []string) (changes []catalog.Change, err error) {
	var dropped, earlier []string
	err = tx.QueryRow(ctx, retireSQL, owner, keep, tx.By.Scope().Like()).Scan(&dropped, &earlier)
	if err != nil || len(dropped)+len(earlier) == 0 {
		return nil, err
	}
	if err := checkUnused(ctx, tx, owner, dropped, earlier); err != nil {
		return nil, err
	}
	deleted, err := deleteDone(ctx, tx, dropped)
	if err != nil {
		return nil, err
	}
	for _, name := range dropped {
		action := catalog.Retire
		if has(deleted, name) {
			action = catalog.Delete
		}
		changes = append(changes, catalog.Change{Name: name, Action: action})
	}
	for _, name := range earlier {
		changes = append(changes, catalog.Change{Name: name, Action: catalog.Unchanged})
	}
	return changes, nil
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func checkUnused(ctx context.Context, tx catalog.Tx, owner string, dropped, earlier []string) error {
	var used, kind, name, field string
	err := tx.QueryRow(ctx, usesSQL+firstUseSQL, dropped, earlier, owner).Scan(&used, &kind, &name, &field)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return problem.Conflict.Errorf("targets: %s can't be dropped while %s %s names it as its %s; keep it, or change that %[2]s",
		problem.Quote(used), kind, nameFor(tx.By, name), field)
}
