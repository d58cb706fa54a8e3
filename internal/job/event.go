package job

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/jobid"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
)

//go:embed sql/event.sql
var eventSQL string

// Publication is a stored event, without its body and its jobs.
type Publication struct {
	ID             string    `json:"id"`
	Topic          string    `json:"topic"`
	Tenant         *string   `json:"tenant,omitempty"`
	IdempotencyKey *string   `json:"idempotency_key,omitempty"`
	CreatedAt      time.Time `json:"created_at"`

	number int64
}

// GetEvent returns the event with this public id. One whose topic is beyond the caller's scope is one that doesn't exist.
func GetEvent(ctx context.Context, pool *pgxpool.Pool, by access.Caller, id string) (Publication, error) {
	if err := by.Check(access.Read, ""); err != nil {
		return Publication{}, err
	}
	p, err := findEvent(ctx, pool, tidyID(id), by.Scope())
	if err == nil && p.number == 0 {
		err = problem.NotFound.Errorf("there is no event %s", problem.Quote(id))
	}
	return p, err
}

// findEvent leaves the number 0 if there is none.
func findEvent(ctx context.Context, pool *pgxpool.Pool, id string, scope access.Scope) (p Publication, err error) {
	masked, nonce, ok := jobid.ParseEvent(id)
	if !ok {
		return p, nil
	}
	err = db.Reading.QueryRow(ctx, pool, eventSQL, masked, nonce, scope.Like()).Scan(&p.number, &p.Topic, &p.Tenant, &p.IdempotencyKey, &p.CreatedAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return p, nil
	}
	p.ID, p.CreatedAt = id, p.CreatedAt.UTC()
	return p, err
}

func readEventID(v input.Value) (pgtype.Text, error) {
	text, err := readText(v)
	id := tidyID(text.String)
	if _, _, ok := jobid.ParseEvent(id); err == nil && !ok {
		return text, v.Errorf("%s is not an event's id", problem.Quote(text.String))
	}
	return Text(id), err
}
