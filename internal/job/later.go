package job

import (
	"bytes"
	"context"
	"crypto/hmac"
	_ "embed"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/attempttoken"
	"github.com/sluice/sluice/internal/base/jobid"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/open_attempt.sql
	openAttemptSQL string
	//go:embed sql/settle.sql
	settleSQL string
)

// Report is what a receiver says of an attempt that it finishes later.
type Report string

const (
	// Complete makes the job succeed.
	Complete Report = "complete"
	// Fail ends the attempt as a failure, after which the job is retried or dead.
	Fail Report = "fail"
	// Extend gives the attempt its target's finish_later anew.
	Extend Report = "extend"
)

// ErrForged refuses a token that was made for no attempt at the job.
var ErrForged = errors.New("send the Sluice-Attempt-Token of this job's request, in the header Authorization: Bearer <token>")

var errStale = problem.Conflict.Errorf("this attempt is over: it has been settled, has run out of time, or its job was canceled; nothing was changed")

// OpenAttempt is one that its receiver may report on.
type OpenAttempt struct {
	number int64
	claim  attempttoken.Claim
	token  string
}

// FindAttempt returns the attempt that a token was sent with, if that is still open.
func FindAttempt(ctx context.Context, pool *pgxpool.Pool, id, token string) (*OpenAttempt, error) {
	id = tidyID(id)
	masked, nonce, ok := jobid.Parse(id)
	if !ok || token == "" {
		return nil, ErrForged
	}
	a := &OpenAttempt{token: token}
	var key []byte
	var lease, claim pgtype.Int8
	if err := db.Reading.QueryRow(ctx, pool, openAttemptSQL, masked, nonce).Scan(&key, &a.number, &lease, &claim); err != nil {
		return nil, err
	}
	a.claim = attempttoken.Claim{Job: id, Lease: lease.Int64, Claim: claim.Int64}
	switch {
	case !attempttoken.Genuine(key, id, token):
		return nil, ErrForged
	case !lease.Valid || !hmac.Equal([]byte(token), []byte(attempttoken.New(key, a.claim))):
		return nil, errStale
	}
	return a, nil
}

// Settle acts on the report, and returns how the job then stands.
func (a *OpenAttempt) Settle(ctx context.Context, pool *pgxpool.Pool, report Report, response []byte) (Summary, error) {
	response = bytes.ReplaceAll(response, []byte(a.token), []byte("***"))
	var wasOpen bool
	var jobs []*Job
	tx := db.Begin(db.Durable)
	tx.Queue(settleSQL, a.number, a.claim.Lease, a.claim.Claim, string(report), response).
		QueryRow(func(row pgx.Row) error { return row.Scan(&wasOpen, nil, nil) })
	tx.Queue(selectSQL, []int64{a.number}, false, 0, false).Query(func(rows pgx.Rows) (err error) {
		jobs, err = pgx.CollectRows(rows, scan)
		return err
	})
	if err := tx.Commit(ctx, pool); err != nil {
		return Summary{}, err
	}
	if !wasOpen {
		return Summary{}, errStale
	}
	_ = db.Wake(ctx, pool) // Without it, the slot is free a little later.
	return jobs[0].Summary, nil
}
