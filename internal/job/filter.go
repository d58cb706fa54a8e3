package job

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
)

// Filter picks the jobs that match all of its fields that are not null.
type Filter struct {
	// States matches a job in any of them. Nil matches all.
	States                      []string
	Target, Key, IdempotencyKey pgtype.Text
	// Parent is a whole id or a short one.
	Parent pgtype.Text
	// Since is the first time of creation that matches, and Until the first that doesn't.
	Since, Until                 pgtype.Timestamptz
	FinishedSince, FinishedUntil pgtype.Timestamptz
}

// FilterFields returns the fields of a request that has a filter, and also the others that are given.
func FilterFields[T any](filter func(*T) *Filter, others input.Fields[T]) input.Fields[T] {
	fields := maps.Clone(others)
	for name, store := range filterFields {
		fields[name] = func(into *T, v input.Value) error {
			if v.Null() {
				return nil
			}
			return store(filter(into), v)
		}
	}
	return fields
}

var filterFields = input.Fields[Filter]{
	"state":           (*Filter).readStates,
	"target":          func(f *Filter, v input.Value) error { return readText(&f.Target, v, checkTarget) },
	"parent":          func(f *Filter, v input.Value) error { return readText(&f.Parent, v, checkParent) },
	"key":             func(f *Filter, v input.Value) error { return readText(&f.Key, v, nil) },
	"idempotency_key": func(f *Filter, v input.Value) error { return readText(&f.IdempotencyKey, v, checkIdempotencyKey) },
	"since":           func(f *Filter, v input.Value) error { return readTime(&f.Since, v) },
	"until":           func(f *Filter, v input.Value) error { return readTime(&f.Until, v) },
	"finished_since":  func(f *Filter, v input.Value) error { return readTime(&f.FinishedSince, v) },
	"finished_until":  func(f *Filter, v input.Value) error { return readTime(&f.FinishedUntil, v) },
}

func readText(into *pgtype.Text, v input.Value, check func(input.Value, string) (string, error)) error {
	text, err := v.TextUpTo(maxShort)
	if err == nil && check != nil {
		text, err = check(v, text)
	}
	*into = pgtype.Text{String: text, Valid: true}
	return err
}

func readTime(into *pgtype.Timestamptz, v input.Value) error {
	at, err := v.Time()
	// PostgreSQL keeps microseconds, and rounding up keeps a run_at from being early and a filter's bounds exact.
	*into = pgtype.Timestamptz{Time: at.Add(time.Microsecond - 1).Truncate(time.Microsecond), Valid: true}
	return err
}

// readStates takes an array too.
func (f *Filter) readStates(v input.Value) (err error) {
	items := []input.Value{v}
	if v.IsArray() {
		if items, err = v.Items(); err != nil {
			return err
		}
	}
	words := make([]string, len(items))
	for i, item := range items {
		if words[i], err = item.TextUpTo(maxShort); err != nil {
			return err
		}
	}
	if f.States, err = ParseStates(strings.Join(words, ",")); err != nil {
		return v.Errorf("%v", err)
	}
	return nil
}

func checkIdempotencyKey(v input.Value, key string) (string, error) {
	if key == "" {
		return "", v.Errorf("is empty, which no job's is")
	}
	return key, nil
}

func checkTarget(v input.Value, text string) (string, error) {
	name, err := target.ParseName(text)
	if err != nil {
		return "", v.Errorf("is not a target's name")
	}
	return name, nil
}

func checkParent(v input.Value, text string) (string, error) {
	id := tidyID(text)
	if _, _, whole := parseID(id); !whole && !shortForm.MatchString(id) {
		return "", v.Errorf("%s is not a job id", problem.Quote(text))
	}
	return id, nil
}

// check refuses a filter that no job could ever match, since it is a mistake.
func (f *Filter) check() error {
	switch {
	case f.Since.Valid && f.Until.Valid && f.Until.Time.Before(f.Since.Time):
		return problem.Invalid.Errorf("until: is before since")
	case f.FinishedSince.Valid && f.FinishedUntil.Valid && f.FinishedUntil.Time.Before(f.FinishedSince.Time):
		return problem.Invalid.Errorf("finished_until: is before finished_since")
	case (f.FinishedSince.Valid || f.FinishedUntil.Valid) && f.States != nil && !slices.ContainsFunc(f.States, Finished):
		return problem.Invalid.Errorf("finished_since, finished_until: no %s job has finished; use since and until, which go by creation", strings.Join(f.States, " or "))
	}
	return nil
}
