package apply

import (
	"bytes"
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/catalog/target"
)

func putSchedules(ctx context.Context, tx pgx.Tx, o Options, entries []entry) (changes []Change, err error) {
	for _, e := range entries {
		change, err := putSchedule(ctx, tx, o, e)
		if err != nil {
			return nil, e.place(err)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

func putSchedule(ctx context.Context, tx pgx.Tx, o Options, e entry) (Change, error) {
	oldHeaders, err := jobHeaders(ctx, tx, e.name)
	if err != nil {
		return Change{}, err
	}
	put, err := schedule.Put(ctx, tx, e.name, e.fields, schedule.Options{MaxBody: o.MaxBody, Owner: o.Owner, Terms: target.Terms{Spelling: e.spelling}})
	if err != nil || put.Before == nil {
		return Change{Name: e.name, Action: Create}, err
	}
	before, after := put.Before, put.After
	if err := o.mayTake(e, before.Owner); err != nil {
		return Change{}, err
	}
	headers := oldHeaders
	if put.Changed {
		if headers, err = jobHeaders(ctx, tx, e.name); err != nil {
			return Change{}, err
		}
	}
	fields := differing([]field{
		{"cron", before.Cron == after.Cron},
		{"job", bytes.Equal(before.Job, after.Job) && maps.Equal(oldHeaders, headers)},
		{"owner", before.Owner == after.Owner},
		{"paused", before.Paused == after.Paused},
		{"timezone", before.Timezone == after.Timezone},
	})
	return putChange(e.name, false, put.Changed || len(fields) > 0, fields), nil
}

// jobHeaders returns the values that a Schedule masks.
func jobHeaders(ctx context.Context, tx pgx.Tx, name string) (headers map[string]string, err error) {
	err = tx.QueryRow(ctx, "select (select headers from sluice.schedules where name = $1)", name).Scan(&headers)
	return headers, err
}

func dropSchedules(ctx context.Context, tx pgx.Tx, owner string, keep []string) (changes []Change, err error) {
	owned, err := schedule.Owned(ctx, tx, owner)
	if err != nil {
		return nil, err
	}
	for _, name := range owned {
		if has(keep, name) {
			continue
		}
		was, err := schedule.Delete(ctx, tx, name)
		// Someone has just deleted it, and may have made another of that name.
		if problem.KindOf(err) == problem.NotFound || err == nil && was.Owner != owner {
			return nil, errContended
		}
		if err != nil {
			return nil, err
		}
		changes = append(changes, Change{Name: name, Action: Delete})
	}
	return changes, nil
}
