// Package apply makes the stored targets, schedules and budgets match a document.
//
// Each declared thing remembers its owner, so a document can remove what it declared before and nothing else.
// A target with work left is not removed at once. It retires, and [Run] deletes it later.
package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/db"
)

// kind is a sort of thing that a document declares, in a section of its own.
type kind struct {
	name, section string
	// most is how many entries its section may have, and largest, unless it is 0, how many bytes each.
	most, largest int
	parseName     func(string) (string, error)
	// put makes the entries exist as they are written.
	put func(ctx context.Context, tx pgx.Tx, o Options, entries []entry) ([]Change, error)
	// drop removes all that owner has, but for the names in keep, which are sorted.
	drop func(ctx context.Context, tx pgx.Tx, owner string, keep []string) ([]Change, error)
}

// kinds has each kind after those that it can name.
var kinds = []kind{
	{name: "target", section: "targets", most: 5000, largest: 64 << 10, parseName: target.ParseName, put: putTargets, drop: dropTargets},
	{name: "schedule", section: "schedules", most: 1000, parseName: target.ParsePlainName, put: putSchedules, drop: dropSchedules},
	{name: "budget", section: "budgets", most: 100, parseName: target.ParsePlainName, put: putBudgets, drop: dropBudgets},
}

// Action is what applying a document did to one thing.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Delete    Action = "delete"
	Retire    Action = "retire"
	Unchanged Action = "unchanged"
)

// Change is an Action and its object.
type Change struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Fields names what an Update changed. It never has values, which may be secrets.
	Fields []string `json:"fields"`
}

// Options say how a document is applied.
type Options struct {
	// Owner has been through ReadOwner. If it is empty, the document says, or else it is the default one.
	Owner string
	// Prune lets a document of the default owner drop things.
	Prune bool
	// TakeOver lets the document declare what belongs to another owner.
	TakeOver bool
	// DryRun does all the work, and then undoes it.
	DryRun bool
	// MaxBody is the largest body that a schedule's job may have.
	MaxBody int

	// keepAll leaves what the document lacks.
	keepAll bool
}

var (
	errDryRun    = errors.New("a dry run is rolled back")
	errContended = problem.Busy.Errorf("another change is in the way; nothing was applied, so try again")
)

// Apply makes the database match d, all or nothing. The changes come by kind, and then by name.
func (d *Document) Apply(ctx context.Context, pool *pgxpool.Pool, o Options) (changes []Change, err error) {
	if o.Owner, err = d.ownerWith(o.Owner); err != nil {
		return nil, err
	}
	err = db.Interact(ctx, pool, func(tx pgx.Tx) (err error) {
		if err := takeTurn(ctx, tx); err != nil {
			return err
		}
		if changes, err = d.apply(ctx, tx, o); err == nil && o.DryRun {
			return errDryRun
		}
		return err
	})
	switch {
	case err == nil, errors.Is(err, errDryRun):
		return changes, nil
	case db.Contended(err):
		return nil, errContended
	}
	return nil, err
}

// takeTurn waits for other documents, longer than tx then waits for any row.
func takeTurn(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, "set local lock_timeout = '10s'"); err != nil {
		return err
	}
	if err := target.Exclude(ctx, tx); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, "set local lock_timeout = '1s'")
	return err
}

// apply puts everything before it drops anything, and drops in reverse, so nothing ever names what is missing.
func (d *Document) apply(ctx context.Context, tx pgx.Tx, o Options) (_ []Change, err error) {
	byKind := make([][]Change, len(kinds))
	for i, k := range kinds {
		if entries, given := d.sections[k.section]; given {
			if byKind[i], err = k.put(ctx, tx, o, entries); err != nil {
				return nil, err
			}
		}
	}
	if err := d.mayDrop(ctx, tx, o); err != nil {
		return nil, err
	}
	for i, k := range slices.Backward(kinds) {
		if entries, given := d.sections[k.section]; given && !o.keepAll {
			dropped, err := k.drop(ctx, tx, o.Owner, names(entries))
			if err != nil {
				return nil, err
			}
			byKind[i] = append(byKind[i], dropped...)
		}
	}
	all := []Change{}
	for i, changes := range byKind {
		slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
		for _, c := range changes {
			all = append(all, Change{kinds[i].name, c.Name, c.Action, append([]string{}, c.Fields...)})
		}
	}
	return all, nil
}

// field says whether a put left a top-level field as it was.
type field struct {
	name string
	same bool
}

func differing(fields []field) (names []string) {
	for _, f := range fields {
		if !f.same {
			names = append(names, f.name)
		}
	}
	return names
}

// putChange is the Change for an entry that was put.
func putChange(name string, created, changed bool, fields []string) Change {
	switch {
	case created:
		return Change{Name: name, Action: Create}
	case changed:
		return Change{Name: name, Action: Update, Fields: fields}
	}
	return Change{Name: name, Action: Unchanged}
}
