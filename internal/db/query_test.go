package db_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/db"
)

type (
	lane    struct{ Key string }
	lookups struct {
		lane
		JobID, Unused, hidden int
	}
)

func TestNamedParametersTakeTheirFields(t *testing.T) {
	t.Parallel()
	query := db.NewQuery[lookups]("-- It's about @nobody.\nselect @key, 'a@b', x @> y, @job_id::int, @key")
	got := query.Queue(db.Begin(db.Mode{}), &lookups{lane{"k"}, 7, 8, 9})
	if got.SQL != "-- It's about @nobody.\nselect $1, 'a@b', x @> y, $2::int, $1" || !slices.Equal(got.Arguments, []any{"k", 7}) {
		t.Errorf("got %q with %v", got.SQL, got.Arguments)
	}
}

func TestAParameterWithoutAFieldPanicsAtOnce(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"@missing", "@hidden"} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "no exported field for the parameter "+name) {
					t.Errorf("%s: got %s", name, got)
				}
			}()
			db.NewQuery[lookups]("select " + name)
		}()
	}
}
