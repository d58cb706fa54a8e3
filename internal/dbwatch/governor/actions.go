package governor

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dbwatch/sqltag"
)

//go:embed sql/actions.sql
var actionsSQL string

// Action is something that the governor did, or in warn mode would have done.
type Action struct {
	// Number rises with each action of a budget.
	Number          int64       `json:"-"`
	At              time.Time   `json:"at"`
	Action          string      `json:"action" enum:"cancel,terminate"`
	Reason          string      `json:"reason" enum:"max_concurrent,max_duration,ignored_cancel"`
	Result          string      `json:"result" enum:"done,warned,refused"`
	PID             int32       `json:"pid"`
	Role            string      `json:"role"`
	ApplicationName string      `json:"application_name"`
	Tags            sqltag.Tags `json:"tags" doc:"The query's."`
	DurationMS      int64       `json:"duration_ms" doc:"How long the transaction had run."`
}

// Actions returns up to limit of a budget's actions that came before the one with this number, newest first.
func Actions(ctx context.Context, pool *pgxpool.Pool, name string, before int64, limit int) (actions []Action, err error) {
	var exists bool
	tx := db.Begin(db.Mode{Read: true})
	tx.Queue("select exists (select from sluice.budgets where name = $1)", name).QueryRow(func(row pgx.Row) error { return row.Scan(&exists) })
	tx.Queue(actionsSQL, name, before, limit).Query(func(rows pgx.Rows) (err error) {
		actions, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Action])
		return err
	})
	if err := tx.Commit(ctx, pool); err != nil {
		return nil, err
	}
	if !exists {
		return nil, catalog.NotFound(Kind.Noun, name)
	}
	for i := range actions {
		actions[i].At = actions[i].At.UTC()
	}
	return actions, nil
}
