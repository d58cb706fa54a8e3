package client

import (
	"context"
	"database/sql"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
)

// Event is an event to publish. It needs a Topic. Its other fields are as a Job's.
type Event struct {
	// Only the targets with this Tenant get it. If that is empty, only those with none do.
	Topic, Tenant string
	Body          []byte
	ContentType   string

	Delay, ExpiresIn, DebounceMax    time.Duration
	RunAt, ExpiresAt                 time.Time
	Priority                         int
	Key, IdempotencyKey, DebounceKey string
}

func (e *Event) job() Job {
	return Job{
		topic: e.Topic, tenant: e.Tenant, Body: e.Body, ContentType: e.ContentType,
		Delay: e.Delay, ExpiresIn: e.ExpiresIn, DebounceMax: e.DebounceMax, RunAt: e.RunAt, ExpiresAt: e.ExpiresAt,
		Priority: e.Priority, Key: e.Key, IdempotencyKey: e.IdempotencyKey, DebounceKey: e.DebounceKey,
	}
}

// Published is a stored event.
type Published struct {
	ID string `json:"id"`
	// Jobs has one for each target that subscribes.
	Jobs []struct{ ID, Target string } `json:"jobs"`
	// Duplicate is set if the idempotency key was taken, and this is the first event.
	Duplicate bool `json:"duplicate"`
}

// Publish stores an event and its jobs durably. If its Outcome is InDoubt, it is safe to repeat for an event with an IdempotencyKey.
func (c *Client) Publish(ctx context.Context, event Event) (p Published, err error) {
	job := event.job()
	body, err := job.json()
	if err != nil {
		return p, &Error{Outcome: Refused, Message: err.Error()}
	}
	_, err = c.Do(ctx, Request{Method: http.MethodPost, Path: "/v1/events", Body: body, Expect: Into(&p, "duplicate")})
	return p, err
}

// PublishTx publishes an event in a transaction on Sluice's database, and returns its id. The role needs the right to call sluice.publish.
func PublishTx(ctx context.Context, tx pgx.Tx, event Event) (id string, err error) {
	return callPgx(ctx, tx, "publish", event.job())
}

// PublishSQL is PublishTx for database/sql, with any PostgreSQL driver.
func PublishSQL(ctx context.Context, tx *sql.Tx, event Event) (id string, err error) {
	return callSQL(ctx, tx, "publish", event.job())
}
