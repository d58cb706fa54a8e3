package target

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/input"
)

// Draft is a locked target that is being replaced, together with others.
type Draft struct {
	// Stored is what the database has: a tombstone, if the target is new.
	Stored *Target
	next   Target
	// changed is whether next has to be written.
	changed bool
}

// Drafts locks the named targets, and returns a Draft for each name. Call Exclude first.
func Drafts(ctx context.Context, tx pgx.Tx, names []string) (map[string]*Draft, error) {
	if _, err := tx.Exec(ctx, reserveSQL, names); err != nil {
		return nil, err
	}
	rows, _ := tx.Query(ctx, selectSQL+"where name = any ($1) for update of t", names) // CollectRows reports the error.
	targets, err := pgx.CollectRows(rows, scan)
	drafts := make(map[string]*Draft, len(targets))
	for _, t := range targets {
		drafts[t.Name] = &Draft{Stored: t, next: *t}
	}
	return drafts, err
}

// Replace does to the draft what Put does, and gives it an owner. It reports whether that
// differs from what is stored, and in which fields, sorted.
func (d *Draft) Replace(owner, spelling string, fields []input.Value) (changed bool, differing []string, err error) {
	d.next.Owner = owner
	if err := d.next.replace(Terms{Spelling: spelling}, fields); err != nil {
		return false, nil, err
	}
	differing, err = differences(d.Stored, &d.next)
	changed = len(differing) > 0 || d.Stored.Unreadable
	d.changed = changed || d.next.Spelling != d.Stored.Spelling || d.next.urlLogin != d.Stored.urlLogin
	return changed, differing, err
}

// SaveDrafts writes the drafts that have changed, and then checks the callbacks of all, which may therefore
// name each other. A fault goes through place, with its target's name.
func SaveDrafts(ctx context.Context, tx pgx.Tx, drafts map[string]*Draft, place func(name string, fault error) error) error {
	var saves, checks pgx.Batch
	for _, name := range slices.Sorted(maps.Keys(drafts)) {
		d := drafts[name]
		if d.changed {
			queueSave(&saves, d.Stored, &d.next)
		}
		queueCallbackChecks(&checks, &Target{}, &d.next, func(fault error) error { return place(name, fault) })
	}
	if err := tx.SendBatch(ctx, &saves).Close(); err != nil {
		return err
	}
	return tx.SendBatch(ctx, &checks).Close()
}

// differences names the fields in which two targets differ, as users know them.
func differences(a, b *Target) (names []string, err error) {
	var fields [2]map[string]json.RawMessage
	for i, t := range []*Target{a, b} {
		text, err := json.Marshal(struct {
			Settings
			Secret   string `json:"secret"`
			Owner    string `json:"owner"`
			Retiring bool   `json:"retiring"`
		}{t.Settings, t.Secret, t.Owner, t.Retiring})
		if err == nil {
			err = json.Unmarshal(text, &fields[i])
		}
		if err != nil {
			return nil, err
		}
	}
	for _, name := range settingFields.Names() {
		if !bytes.Equal(fields[0][name], fields[1][name]) {
			names = append(names, name)
		}
	}
	return names, nil
}
