//go:build unix

package chaos

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// callbackTarget is paused, so its jobs stay in the queue to be counted.
const callbackTarget = "callbacks"

// readCallbacks notes the states that each job's callbacks report.
func (r *round) readCallbacks(ctx context.Context, jobs []check.Job) error {
	states := map[string][]string{}
	var parent, state string
	rows, _ := r.admin.Query(ctx, `
		select parent, convert_from(body, 'UTF8')::json ->> 'state'
		from sluice.jobs join sluice.queue q on job_id = id where q.target = $1`, callbackTarget) // ForEachRow reports the error.
	_, err := pgx.ForEachRow(rows, []any{&parent, &state}, func() error {
		states[parent] = append(states[parent], state)
		return nil
	})
	for i := range jobs {
		jobs[i].Callbacks = states[jobs[i].ID]
	}
	return err
}
