package job

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/problem"
)

//go:embed sql/get.sql
var getSQL string

// Summary is what any token may see of a job.
type Summary struct {
	ID            string     `json:"id"`
	State         string     `json:"state"`
	CreatedAt     time.Time  `json:"created_at"`
	NextAttemptAt *time.Time `json:"next_attempt_at"`
	FinishedAt    *time.Time `json:"finished_at"`
}

// Job is a stored job without its body.
type Job struct {
	Summary
	Target         string            `json:"target"`
	URL            *string           `json:"url,omitempty"`
	Method         *string           `json:"method,omitempty"`
	Headers        map[string]string `json:"headers,omitempty"`
	ContentType    *string           `json:"content_type,omitempty"`
	BodySize       int               `json:"body_size"`
	Priority       int               `json:"priority"`
	Key            *string           `json:"key,omitempty"`
	IdempotencyKey *string           `json:"idempotency_key,omitempty"`
	MaxAttempts    *int              `json:"max_attempts,omitempty"`
	Parent         *string           `json:"parent,omitempty"`
	RunAt          *time.Time        `json:"run_at,omitempty"`
	Attempts       []Attempt         `json:"attempts"`
}

// Attempt is one try at delivering a job.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"`
	Status     *int      `json:"status"`
	Error      *string   `json:"error"`
	// Interrupted marks an attempt that Sluice cut short. It doesn't count.
	Interrupted bool `json:"interrupted"`
	// Response is the start of the answer as text. If that is not UTF-8, ResponseBytes has it exactly.
	Response      string `json:"response"`
	ResponseBytes []byte `json:"response_base64,omitempty"`
}

// Get returns the job with this public id.
func Get(ctx context.Context, pool *pgxpool.Pool, id string) (*Job, error) {
	j := &Job{Summary: Summary{ID: id}}
	err := readRow(ctx, pool, id, getSQL, func(row pgx.Row) error {
		return row.Scan(&j.Target, &j.State, &j.URL, &j.Method, &j.Headers, &j.ContentType, &j.BodySize, &j.Priority, &j.Key,
			&j.IdempotencyKey, &j.MaxAttempts, &j.Parent, &j.RunAt, &j.CreatedAt, &j.NextAttemptAt, &j.FinishedAt, &j.Attempts)
	})
	if err != nil {
		return nil, err
	}
	times := []*time.Time{j.RunAt, &j.CreatedAt, j.NextAttemptAt, j.FinishedAt}
	for i := range j.Attempts {
		a := &j.Attempts[i]
		times = append(times, &a.StartedAt)
		a.Response = strings.ToValidUTF8(string(a.ResponseBytes), "\uFFFD")
		if utf8.Valid(a.ResponseBytes) {
			a.ResponseBytes = nil
		}
	}
	for _, t := range times {
		if t != nil {
			*t = t.UTC()
		}
	}
	return j, nil
}

// Body returns a job's body and its content type.
func Body(ctx context.Context, pool *pgxpool.Pool, id string) (body []byte, contentType string, err error) {
	err = readRow(ctx, pool, id, "select body, coalesce(content_type, '') from sluice.jobs where id = $1 and nonce = $2",
		func(row pgx.Row) error { return row.Scan(&body, &contentType) })
	return body, cmp.Or(contentType, octetStream), err
}

// readRow runs a query whose parameters are the two parts of a public id.
func readRow(ctx context.Context, pool *pgxpool.Pool, id, query string, scan func(pgx.Row) error) error {
	notFound := problem.NotFound.Errorf("there is no job %s", problem.Quote(id))
	number, nonce, ok := parseID(id)
	if !ok {
		return notFound
	}
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue(query, number, nonce).QueryRow(scan)
	err := tx.Commit(ctx, pool)
	if errors.Is(err, pgx.ErrNoRows) {
		return notFound
	}
	return err
}

// parseID undoes sluice.job_ref.
func parseID(id string) (number int64, nonce [16]byte, ok bool) {
	digits, ok := strings.CutPrefix(id, "job_")
	parts, err := hex.DecodeString(digits)
	if !ok || err != nil || len(parts) != 8+16 || digits != strings.ToLower(digits) {
		return 0, nonce, false
	}
	return int64(binary.BigEndian.Uint64(parts)), [16]byte(parts[8:]), true
}
