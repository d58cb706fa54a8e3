package governor

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/binary"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/db"
)

// Names passed to this package have been through ParseName, and transactions come from db.Interact,
// which rolls them back at an error.

var (
	//go:embed sql/select.sql
	selectSQL string
	//go:embed sql/reserve.sql
	reserveSQL string
	//go:embed sql/save.sql
	saveSQL string
)

func notFound(name string) error {
	return problem.NotFound.Errorf("there is no budget %s", problem.Quote(name))
}

func scanBudget(row pgx.CollectableRow) (*Budget, error) {
	var b Budget
	var r reach
	var duration *time.Duration
	err := row.Scan(&b.Name, &b.spelled, &b.Version, &b.Owner, &b.Match, &b.MaxConcurrent, &duration, &b.Mode,
		&r.governing, &r.role, &r.sees, &r.signals, &r.noRole, &r.superuser, &r.tracked)
	if b.spelled != b.Name {
		b.Spelling = b.spelled
	}
	b.MaxDuration = (*input.Duration)(duration)
	b.Status = r.status(b.Settings)
	return &b, err
}

func selectBudgets(ctx context.Context, pool *pgxpool.Pool, first, last, except string, limit int) (budgets []*Budget, err error) {
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(selectSQL, first, last, except, limit).Query(func(rows pgx.Rows) (err error) {
		budgets, err = pgx.CollectRows(rows, scanBudget)
		return err
	})
	err = tx.Commit(ctx, pool)
	return budgets, err
}

// Get returns one budget.
func Get(ctx context.Context, pool *pgxpool.Pool, name string) (*Budget, error) {
	found, err := selectBudgets(ctx, pool, name, name, "", 1)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, notFound(name)
	}
	return found[0], nil
}

// List returns up to limit budgets whose names come after the given one.
func List(ctx context.Context, pool *pgxpool.Pool, after string, limit int) ([]*Budget, error) {
	const afterAllNames = "~"
	return selectBudgets(ctx, pool, after, afterAllNames, after, limit)
}

func read(ctx context.Context, tx pgx.Tx, name string) (*Budget, error) {
	rows, _ := tx.Query(ctx, selectSQL, name, name, "", 1) // CollectOneRow reports the error.
	return pgx.CollectOneRow(rows, scanBudget)
}

// firstPlace spreads budgets over all 64 bits, far from the small numbers and 32-bit hashes that applications lock.
func firstPlace(name string) int64 {
	sum := sha256.Sum256([]byte("sluice budget " + name))
	return int64(binary.BigEndian.Uint64(sum[:])) &^ 1023
}

// Put creates or replaces a budget, from the members of its JSON object. before is nil if it is new.
// owner, unless it is empty, becomes its owner.
func Put(ctx context.Context, tx pgx.Tx, name string, fields []input.Value, owner string, terms target.Terms) (before, after *Budget, err error) {
	s, err := readSettings(name, fields)
	if err != nil {
		return nil, nil, err
	}
	made, err := tx.Exec(ctx, reserveSQL, name, firstPlace(name))
	if err == nil && made.RowsAffected() == 0 {
		before, err = read(ctx, tx, name)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := claim(ctx, tx, name, before, fields, terms); err != nil {
		return nil, nil, err
	}
	if _, err := tx.Exec(ctx, saveSQL, name, s.Match, s.MaxConcurrent, (*time.Duration)(s.MaxDuration), s.Mode, owner); err != nil {
		return nil, nil, err
	}
	after, err = read(ctx, tx, name)
	return before, after, err
}

// claim checks the terms of a Put against the locked budget, which is nil if it is new, and stores its spelling.
func claim(ctx context.Context, tx pgx.Tx, name string, before *Budget, fields []input.Value, terms target.Terms) error {
	stored := cmp.Or(before, &Budget{})
	if err := terms.Check("budget", name, stored.Version); err != nil {
		return err
	}
	spelling, err := terms.Spell("budget", stored.spelled, before == nil, fields)
	if err == nil && spelling != stored.spelled {
		_, err = tx.Exec(ctx, "update sluice.budgets set spelling = $2 where name = $1", name, spelling)
	}
	return err
}

// Delete removes a budget and its actions, if the terms allow it.
func Delete(ctx context.Context, tx pgx.Tx, name string, terms target.Terms) error {
	var version string
	err := tx.QueryRow(ctx, "delete from sluice.budgets where name = $1 returning revision::text", name).Scan(&version)
	if errors.Is(err, pgx.ErrNoRows) {
		return notFound(name)
	} else if err != nil {
		return err
	}
	return terms.Check("budget", name, version)
}

// DeleteOwned removes an owner's budgets, but for those in keep, and returns their names.
func DeleteOwned(ctx context.Context, tx pgx.Tx, owner string, keep []string) ([]string, error) {
	rows, _ := tx.Query(ctx, "delete from sluice.budgets where owner = $1 and name <> all ($2) returning name", owner, keep) // CollectRows reports the error.
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
