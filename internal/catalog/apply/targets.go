package apply

import (
	"context"
	_ "embed"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
)

var (
	//go:embed sql/uses.sql
	usesSQL string
	//go:embed sql/retire.sql
	retireSQL string
	//go:embed sql/first_use.sql
	firstUseSQL string
)

func putTargets(ctx context.Context, tx pgx.Tx, o Options, entries []entry) (changes []Change, err error) {
	drafts, err := target.Drafts(ctx, tx, names(entries))
	if err != nil {
		return nil, err
	}
	byName := make(map[string]entry, len(entries))
	for _, e := range entries {
		byName[e.name] = e
		draft := drafts[e.name]
		// An owner has given up a target that retires.
		if !draft.Stored.Retiring {
			if err := o.mayTake(e, draft.Stored.Owner); err != nil {
				return nil, err
			}
		}
		changed, fields, err := draft.Replace(o.Owner, e.spelling, e.fields)
		if err != nil {
			return nil, e.place(err)
		}
		changes = append(changes, putChange(e.name, draft.Stored.Deleted, changed, fields))
	}
	return changes, target.SaveDrafts(ctx, tx, drafts, func(name string, fault error) error { return byName[name].place(fault) })
}

// dropTargets has them all retire, and deletes at once those that have nothing left to do.
func dropTargets(ctx context.Context, tx pgx.Tx, owner string, keep []string) (changes []Change, err error) {
	var dropped, earlier []string
	if err := tx.QueryRow(ctx, retireSQL, owner, keep).Scan(&dropped, &earlier); err != nil || len(dropped)+len(earlier) == 0 {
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
		action := Retire
		if has(deleted, name) {
			action = Delete
		}
		changes = append(changes, Change{Name: name, Action: action})
	}
	for _, name := range earlier {
		changes = append(changes, Change{Name: name, Action: Unchanged})
	}
	return changes, nil
}

func checkUnused(ctx context.Context, tx pgx.Tx, owner string, dropped, earlier []string) error {
	var used, kind, name, field string
	err := tx.QueryRow(ctx, usesSQL+firstUseSQL, dropped, earlier, owner).Scan(&used, &kind, &name, &field)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return problem.Conflict.Errorf("targets: %s can't be dropped while %s %s names it as its %s; keep it, or change that %[2]s",
		problem.Quote(used), kind, problem.Quote(name), field)
}
