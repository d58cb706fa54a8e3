package schedule

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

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

// List returns up to limit schedules whose names come after the given one, and whether more follow.
func List(ctx context.Context, pool *pgxpool.Pool, after string, limit int) (page []*Schedule, more bool, err error) {
	scanFollowed := func(row pgx.CollectableRow) (*Schedule, error) { return scan(row, &more) }
	page, err = db.Select(ctx, pool, scanFollowed, listSQL, after, limit, pageBytes)
	return page, more, err
}
