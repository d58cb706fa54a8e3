package schedule

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/wire"
)

const noun = "schedule"

// Kind describes schedules.
var Kind = &catalog.Kind{
	Noun:        noun,
	About:       ", which enqueue a job at set times",
	ExampleName: "nightly",
	Example:     `{"cron": "0 2 * * *", "job": {"target": "email"}}`,
	Settings:    definitionFields.Object().Named("ScheduleSettings"),
	Shown:       wire.Of[Schedule]().Named("Schedule"),
	Most:        1000,
	Largest:     wire.MaxRequest,
	ParseName:   catalog.ParseName,
	Verbs:       []catalog.Verb{Pause, Resume},
	Deleting:    "Delete a schedule; the jobs that it has enqueued stay",
	Store: catalog.Table[*Schedule]{
		Noun:      noun,
		SelectOne: getSQL,
		Scan:      func(row pgx.CollectableRow) (*Schedule, error) { return scan(row) },
		ReadPage:  List,
		Reserve: func(ctx context.Context, tx catalog.Tx, name string) (pgconn.CommandTag, error) {
			return tx.Exec(ctx, reserveSQL, name)
		},
		Save:         put,
		BeforeDelete: deleteTimer,
	},
}

// The changes to a schedule that exists.
var (
	Pause = catalog.Verb{
		Name: "pause", Past: "Paused", Summary: "Stop a schedule from enqueueing jobs", Needs: access.Operate, Do: pausing(true),
	}
	Resume = catalog.Verb{
		Name: "resume", Past: "Resumed", Summary: "Let a paused schedule enqueue jobs again, from now", Needs: access.Operate,
		Do: pausing(false),
	}
)

func pausing(paused bool) func(context.Context, catalog.Tx, catalog.Thing, []input.Value) error {
	return func(ctx context.Context, tx catalog.Tx, thing catalog.Thing, _ []input.Value) error {
		return setPaused(ctx, tx, thing.(*Schedule), paused)
	}
}

// Head implements catalog.Thing.
func (s *Schedule) Head() catalog.Head {
	return catalog.Head{Name: s.Name, Spelling: s.spelled, Owner: s.Owner, Version: s.Version}
}
