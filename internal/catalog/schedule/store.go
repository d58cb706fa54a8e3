package schedule

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/catalog"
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
	db.InUTC(s.NextRunAt, s.LastRunAt)
	if since != nil && s.LastError != nil {
		refused.Since, s.Refused = since.UTC(), &refused
	}
	if s.spelled != s.Name {
		s.Spelling = s.spelled
	}
	s.Paused = s.NextRunAt == nil
	return s, nil
}

// List returns the schedules of a page, and whether more follow.
func List(ctx context.Context, pool *pgxpool.Pool, page catalog.Page) (schedules []*Schedule, more bool, err error) {
	scanFollowed := func(row pgx.CollectableRow) (*Schedule, error) { return scan(row, &more) }
	schedules, err = db.Select(ctx, pool, scanFollowed, listSQL, page.After, page.Limit, pageBytes, page.Scope.Like())
	return schedules, more, err
}
