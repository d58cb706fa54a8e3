package job

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestOneLookServesAnyNumberOfWaiters(t *testing.T) {
	t.Parallel()
	h := newHistory(t, pgtest.Direct(pgtest.Installed(t)))
	exec := func(statement string) {
		_, err := h.admin.Exec(t.Context(), statement)
		must(t, err)
	}
	exec(`insert into sluice.queue (job_id, due_at, body_size, priority, target, key) select id, now(), 0, 0, 't', '' from generate_series(1, 5000) id`)
	// finish ends jobs whose commit comes this long after their finished_at.
	finish := func(first, last int, lag string) {
		exec(fmt.Sprintf(`with gone as (delete from sluice.queue where job_id between %d and %d returning job_id)
			insert into sluice.finished (job_id, finished_at, state) select job_id, now() - interval '%s', 'succeeded' from gone`, first, last, lag))
	}
	w := NewWaiters(h.pool, nil)
	var last time.Time
	look := func() (left int) {
		some, total := w.next(lookedUp)
		must(t, w.look(t.Context(), some, total, &last))
		return len(w.byJob)
	}
	cost := func(waiters int64) int {
		for number := range waiters {
			w.join(number + 1)
		}
		look()
		return pgtest.Buffers(t, h.admin, h.pool, func() { look() })
	}
	if few, many := cost(lookedUp), cost(5000); many > few+10 {
		t.Errorf("a look for %d waiters reads %d buffers, and one for 5,000 reads %d", lookedUp, few, many)
	}

	finish(4001, 4010, "0s")
	if left := look(); left != 4990 {
		t.Errorf("after 10 jobs have finished, %d are awaited", left)
	}
	finish(3001, 3010, "1h")
	for range 5000 / lookedUp {
		look()
	}
	if left := look(); left != 4980 {
		t.Errorf("after 10 slow commits and a whole turn, %d are awaited", left)
	}
	// More have finished than are awaited, and the awaited one is not among the first.
	exec("insert into sluice.finished (job_id, finished_at, state) select id, now(), 'succeeded' from generate_series(10000, 20000) id")
	finish(2001, 2001, "0s")
	if left := look(); left != 4979 {
		t.Errorf("in a busy queue, %d are awaited", left)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	w.Run(ended)
	<-w.join(1).finished
	if len(w.byJob) > 0 {
		t.Errorf("after the end, %d are awaited", len(w.byJob))
	}
}
