package schedule

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/get.sql
	getSQL string
	//go:embed sql/list.sql
	listSQL string
)

// pageBytes ends a page early, since each schedule may have a large body.
const pageBytes = 4 << 20

func notFound(name string) error {
	return problem.NotFound.Errorf("there is no schedule %s", problem.Quote(name))
}

func scan(row pgx.Row, further ...any) (*Schedule, error) {
	s := &Schedule{}
	var refused Refusals
	var since *time.Time
	columns := []any{&s.Name, &s.Cron, &s.Timezone, (*[]byte)(&s.Job), &s.Owner, &s.spelled, &s.Version,
		&s.NextRunAt, &s.LastRunAt, &s.LastJob, &s.LastError, &refused.Ticks, &since, &refused.LastJob}
	if err := row.Scan(append(columns, further...)...); err != nil {
		return nil, err
	}
	for _, t := range []*time.Time{s.NextRunAt, s.LastRunAt} {
		if t != nil {
			*t = t.UTC()
		}
	}
	if since != nil && s.LastError != nil {
		refused.Since, s.Refused = since.UTC(), &refused
	}
	if s.spelled != s.Name {
		s.Spelling = s.spelled
	}
	s.Paused = s.NextRunAt == nil
	return s, nil
}

// Get returns one schedule. Names passed to this package have been through ParseName.
func Get(ctx context.Context, pool *pgxpool.Pool, name string) (s *Schedule, err error) {
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(getSQL, name).Query(db.Each(func(rows pgx.Rows) (err error) {
		s, err = scan(rows)
		return err
	}))
	if err = tx.Commit(ctx, pool); err == nil && s == nil {
		err = notFound(name)
	}
	return s, err
}

// Read is Get within a transaction.
func Read(ctx context.Context, tx pgx.Tx, name string) (*Schedule, error) {
	s, err := scan(tx.QueryRow(ctx, getSQL, name))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, notFound(name)
	}
	return s, err
}

// List returns up to limit schedules whose names come after the given one, and whether more follow.
func List(ctx context.Context, pool *pgxpool.Pool, after string, limit int) (page []*Schedule, more bool, err error) {
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(listSQL, after, limit, pageBytes).Query(db.Each(func(rows pgx.Rows) error {
		s, err := scan(rows, &more)
		page = append(page, s)
		return err
	}))
	err = tx.Commit(ctx, pool)
	return page, more, err
}

// Owned returns the names of an owner's schedules, in order.
func Owned(ctx context.Context, tx pgx.Tx, owner string) ([]string, error) {
	rows, _ := tx.Query(ctx, "select name from sluice.schedules where owner = $1", owner) // CollectRows reports the error.
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	slices.Sort(names)
	return names, err
}
