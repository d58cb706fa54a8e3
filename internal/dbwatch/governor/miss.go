package governor

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/db"
)

// missPause is the least time between two notes for one revision of a budget.
const missPause = time.Minute

//go:embed sql/miss.sql
var missSQL string

// mayMiss reports whether t would match, if the tags that it lacks were in the part of its text that PostgreSQL cut off.
func (r *rule) mayMiss(t *transaction) bool {
	if !t.known || !t.Cut || !r.covers(t) || t.tags.Has(r.Match.Tags) {
		return false
	}
	for key, wanted := range r.Match.Tags {
		if value, seen := t.tags[key]; seen && value != wanted {
			return false
		}
	}
	return true
}

// noteMisses stores, for the budgets' status, which of them may be missing a query of the scene.
func (g *governor) noteMisses(ctx context.Context) error {
	noted, fresh := map[int64]time.Time{}, false
	tx := db.Begin(db.Mode{Lossy: true})
	for _, r := range g.scene.rules {
		if at, ok := g.noted[r.Revision]; ok && g.scene.now.Sub(at) < missPause {
			noted[r.Revision] = at
		} else if i := slices.IndexFunc(g.scene.transactions, r.mayMiss); i >= 0 {
			t := g.scene.transactions[i]
			tx.Queue(missSQL, r.Name, r.Revision, t.Role, t.ApplicationName)
			noted[r.Revision], fresh = g.scene.now, true
		}
	}
	if fresh {
		if err := tx.Commit(ctx, g.pool); err != nil {
			return err
		}
	}
	g.noted = noted
	return nil
}
