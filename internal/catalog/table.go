package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

// Table is the Store of a kind whose things are each a row of sluice.<Noun>s, with the columns name, spelling and owner.
type Table[T Thing] struct {
	Noun string
	// SelectOne reads the thing named $1. SelectPage reads up to $2 things after the name $1, in order. Scan reads a row of either.
	SelectOne, SelectPage string
	Scan                  pgx.RowToFunc[T]
	// ReadPage, unless it is nil, takes the place of SelectPage, which knows no scopes and so is only for a kind that is Admin.
	ReadPage func(ctx context.Context, pool *pgxpool.Pool, page Page) (things []T, more bool, err error)
	// Reserve locks the named row, or makes a blank one, and counts a row only if it made one. Leave it nil if a name is all that takes.
	Reserve func(ctx context.Context, tx Tx, name string) (pgconn.CommandTag, error)
	// Save reads p's settings, writes them to the locked row, and notes which differ. before is nil if p.Created.
	Save func(ctx context.Context, tx Tx, p *Put, before T) error
	// BeforeDelete, unless it is nil, removes what belongs to a locked row.
	BeforeDelete func(ctx context.Context, tx Tx, name string) error
}

func (t Table[T]) table() string { return "sluice." + t.Noun + "s" }

// One is Get with the thing's own type.
func (t Table[T]) One(ctx context.Context, pool *pgxpool.Pool, name string) (thing T, err error) {
	things, err := db.Select(ctx, pool, t.Scan, t.SelectOne, name)
	if err != nil {
		return thing, err
	}
	if len(things) == 0 {
		return thing, NotFound(t.Noun, name)
	}
	return things[0], nil
}

// Get implements Store.
func (t Table[T]) Get(ctx context.Context, d DB, name string) (Thing, error) {
	return t.One(ctx, d.Pool, name)
}

// List implements Store.
func (t Table[T]) List(ctx context.Context, d DB, page Page) ([]Thing, bool, error) {
	if t.ReadPage != nil {
		things, more, err := t.ReadPage(ctx, d.Pool, page)
		return Things(things), more, err
	}
	things, err := db.Select(ctx, d.Pool, t.Scan, t.SelectPage, page.After, page.Limit+1)
	return Things(things[:min(len(things), page.Limit)]), len(things) > page.Limit, err
}

func (t Table[T]) read(ctx context.Context, tx Tx, name string) (T, error) {
	rows, _ := tx.Query(ctx, t.SelectOne, name) // CollectOneRow reports the error.
	return pgx.CollectOneRow(rows, t.Scan)
}

// Lock implements Store.
func (t Table[T]) Lock(ctx context.Context, tx Tx, name string) (Thing, error) {
	err := tx.QueryRow(ctx, "select from "+t.table()+" where name = $1 for no key update", name).Scan()
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, NotFound(t.Noun, name)
	} else if err != nil {
		return nil, err
	}
	return t.read(ctx, tx, name)
}

// Put implements Store.
func (t Table[T]) Put(ctx context.Context, tx Tx, puts []*Put) error {
	for _, p := range puts {
		if err := t.put(ctx, tx, p); err != nil {
			return p.Place(err)
		}
	}
	return nil
}

func (t Table[T]) reserve(ctx context.Context, tx Tx, name string) (pgconn.CommandTag, error) {
	if t.Reserve != nil {
		return t.Reserve(ctx, tx, name)
	}
	return tx.Exec(ctx, "insert into "+t.table()+" (name) values ($1) on conflict (name) do update set owner = null where false", name)
}

func (t Table[T]) put(ctx context.Context, tx Tx, p *Put) error {
	made, err := t.reserve(ctx, tx, p.Name)
	if err != nil {
		return err
	}
	var before T
	var stored Head
	if made.RowsAffected() == 0 {
		if before, err = t.read(ctx, tx, p.Name); err != nil {
			return err
		}
		stored = before.Head()
	}
	if err := p.Admit(t.Noun, before, stored); err != nil {
		return err
	}
	if err := t.Save(ctx, tx, p, before); err != nil {
		return err
	}
	if p.Spelling == stored.Spelling && p.Owner == stored.Owner {
		return nil
	}
	_, err = tx.Exec(ctx, "update "+t.table()+" set spelling = nullif($2, ''), owner = nullif($3, '') where name = $1",
		p.Name, p.Spelling, p.Owner)
	return err
}

// Delete implements Store.
func (t Table[T]) Delete(ctx context.Context, tx Tx, name string, _ bool) error {
	if t.BeforeDelete != nil {
		if err := t.BeforeDelete(ctx, tx, name); err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, "delete from "+t.table()+" where name = $1", name)
	return err
}

// Undeclared implements Store. It locks the rows, since the previous release changes some without the lock that documents take.
func (t Table[T]) Undeclared(ctx context.Context, tx Tx, owner string, keep []string) ([]string, error) {
	// "is true" keeps the planner from looking for an index on the second condition.
	const lacking = "owner = $1 and (name not in (select unnest($2::text[])) and name like any ($3)) is true"
	return Names(ctx, tx, "select name from "+t.table()+" where "+lacking+" for no key update", owner, keep, tx.By.Scope().Like())
}

// Drop implements Store.
func (t Table[T]) Drop(ctx context.Context, tx Tx, owner string, keep []string) (changes []Change, err error) {
	names, err := t.Undeclared(ctx, tx, owner, keep)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := t.Delete(ctx, tx, name, false); err != nil {
			return nil, err
		}
		changes = append(changes, Change{Name: name, Action: Delete})
	}
	return changes, nil
}

// Names returns the names that a query selects, sorted.
func Names(ctx context.Context, tx Tx, query string, args ...any) ([]string, error) {
	rows, _ := tx.Query(ctx, query, args...) // CollectRows reports the error.
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	slices.Sort(names)
	return names, err
}
