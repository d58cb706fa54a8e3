package job

import (
	"context"
	_ "embed"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/jobid"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
)

//go:embed sql/locate.sql
var locateSQL string

// shortTail is how many of an id's last characters its short form has.
const shortTail = 8

var shortForm = regexp.MustCompile(`^([0-9a-f]{1,15})-([0-9a-f]{8})$`)

// shortID has the job's number in the clear, since no index leads from a part of an id to its job.
func shortID(number int64, id string) string {
	return strconv.FormatInt(number, 16) + "-" + id[len(id)-shortTail:]
}

// Resolve returns the id that text stands for, which is a whole id or a short one, in any case and with any space around it.
// It doesn't look a whole id up. Only an admin may give a short one: trying them would tell others how many jobs there are.
func Resolve(ctx context.Context, pool *pgxpool.Pool, by access.Caller, text string) (id string, err error) {
	id = tidyID(text)
	if _, _, whole := jobid.Parse(id); whole {
		return id, nil
	}
	short := shortForm.FindStringSubmatch(id)
	if short == nil || !by.Can(access.Administer) {
		return "", notFound(text)
	}
	number, _ := strconv.ParseInt(short[1], 16, 64) // The pattern allows only what fits.
	const query = "select sluice.job_ref(id, nonce) from sluice.jobs where id = $1 and right(nonce::text, $2) = $3"
	err = db.Reading.QueryRow(ctx, pool, query, number, shortTail, short[2]).Scan(&id)
	return id, orNotFound(err, text)
}

func tidyID(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// locate returns the primary key of the job with this public id. A job beyond the caller's scope is one that doesn't exist.
func locate(ctx context.Context, pool *pgxpool.Pool, by access.Caller, needs access.Permission, id string) (number int64, err error) {
	if err := by.Check(needs, ""); err != nil {
		return 0, err
	}
	masked, nonce, ok := jobid.Parse(id)
	if !ok {
		return 0, notFound(id)
	}
	err = db.Reading.QueryRow(ctx, pool, locateSQL, masked, nonce, by.Scope().Like()).Scan(&number)
	return number, orNotFound(err, id)
}

// orNotFound explains a query for a job that found no row.
func orNotFound(err error, id string) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return notFound(id)
	}
	return err
}

func notFound(id string) error {
	return problem.NotFound.Errorf("there is no job %s", problem.Quote(id))
}
