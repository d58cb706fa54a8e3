package lease

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/wire"
)

// Payload is what a job sends. An option that the job didn't give is zero.
type Payload struct {
	// PublicID is the id that users see.
	PublicID                 string
	MaxAttempts              int32
	URL, Method              string
	Headers                  map[string]string
	Traceparent, ContentType string
	Body                     []byte
	// FirstDue is when it began to wait.
	FirstDue dbtime.Time
	// OnSuccess and OnDead are null where the target's default holds, and empty for no callback.
	OnSuccess, OnDead pgtype.Text
	Options           wire.JobOptions
}

// Payloads reads the payloads of claimed jobs. It is no part of the claim, because a
// frozen client would hold that open while the server waited to send it the bodies.
func (l *Lease) Payloads(ctx context.Context, ids []int64) (map[int64]*Payload, error) {
	payloads := make(map[int64]*Payload, len(ids))
	var options *wire.JobOptions
	tx := l.begin(db.Mode{Read: true})
	tx.Queue(payloadsSQL, ids).Query(db.Each(func(rows pgx.Rows) error {
		var id int64
		p := new(Payload)
		err := rows.Scan(&id, &p.PublicID, &p.MaxAttempts, &p.URL, &p.Method, &p.Headers, &p.Traceparent, &p.ContentType, &p.Body,
			&p.FirstDue, &p.OnSuccess, &p.OnDead, &options)
		if options != nil {
			p.Options = *options
		}
		payloads[id] = p
		return err
	}))
	if err := tx.Commit(ctx, l.Pool); err != nil {
		return nil, err
	}
	return payloads, nil
}
