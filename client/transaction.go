package client

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// EnqueueTx enqueues a job in a transaction on Sluice's database, and returns its id. It is sent if and when that commits.
// The role needs the right to call sluice.enqueue.
func EnqueueTx(ctx context.Context, tx pgx.Tx, job Job) (id string, err error) {
	return callPgx(ctx, tx, "enqueue", job)
}

func callPgx(ctx context.Context, tx pgx.Tx, function string, job Job) (id string, err error) {
	query, arguments, err := job.statement(function)
	if err == nil {
		err = tx.QueryRow(ctx, query, arguments...).Scan(&id)
	}
	return id, err
}

// EnqueueSQL is EnqueueTx for database/sql, with any PostgreSQL driver.
func EnqueueSQL(ctx context.Context, tx *sql.Tx, job Job) (id string, err error) {
	return callSQL(ctx, tx, "enqueue", job)
}

func callSQL(ctx context.Context, tx *sql.Tx, function string, job Job) (id string, err error) {
	query, arguments, err := job.statement(function)
	if err == nil {
		err = tx.QueryRowContext(ctx, query, arguments...).Scan(&id)
	}
	return id, err
}

// statement has only text for arguments, which every driver and pooler passes on alike.
func (j *Job) statement(function string) (query string, arguments []any, err error) {
	fields, err := j.fields()
	if len(j.Body) > 0 {
		fields = append(fields, field{"body_bytes", "bytea", `\x` + hex.EncodeToString(j.Body)})
	}
	named := make([]string, len(fields))
	for i, f := range fields {
		named[i], arguments = fmt.Sprintf("%s => $%d::text::%s", f.name, i+1, f.sqlType), append(arguments, f.text)
	}
	return "select sluice." + function + "(" + strings.Join(named, ", ") + ")", arguments, err
}
