package lease

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func ids(jobs []Job) (all []int64) {
	for _, job := range jobs {
		all = append(all, job.ID)
	}
	return all
}

func TestClaimsGoByPriorityThenOrderAndNeverEarly(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.exec(`select sluice.enqueue('t', priority => p) from unnest('{0,5,-5,5,0}'::int[]) p;
		select sluice.enqueue('t', priority => 100, delay => interval '1 hour')`)
	c.poll()
	// A request made by a clock that is far ahead still gets only what is due by the database's.
	requests := c.backlog.Requests("t", c.poller.Now().Add(2*time.Hour), 10, Terms{})
	check(t, c.Claim(t.Context(), requests))
	if got, want := ids(requests[0].Jobs), []int64{2, 4, 1, 5, 3}; !slices.Equal(got, want) {
		t.Errorf("claimed %v, want %v", got, want)
	}
}

func TestKeysTakeTurns(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.exec("select sluice.enqueue('t', key => k) from unnest('{a,a,a,a,b,b,c}'::text[]) k")
	c.poll()
	var got []int64
	for range 7 {
		got = append(got, c.claim(1, 1)[0].ID)
	}
	if want := []int64{1, 5, 7, 2, 6, 3, 4}; !slices.Equal(got, want) {
		t.Errorf("claimed %v, want %v", got, want)
	}
}

func TestARowThatAnotherLocksAndLetsGoIsNotSkipped(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.enqueue(3, 0)
	c.poll()
	other := q.begin("select from sluice.queue where job_id = 1 for update")
	c.claim(10, 2)

	requests := c.backlog.Requests("t", c.poller.Now(), 10, Terms{})
	if check(t, c.Claim(t.Context(), requests)); !requests[0].Stuck {
		t.Error("a claim that met only a locked row was not reported as stuck")
	}
	check(t, other.Rollback(t.Context()))
	c.claim(10, 1)
	if _, waiting := c.backlog.Next(); waiting {
		t.Error("the backlog is not empty after its last job was claimed")
	}
}

func TestARangeThatArrivesDuringAClaimSurvivesIt(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	late := q.begin("select sluice.enqueue('t')")
	q.enqueue(2, 0)
	c.poll()
	requests := c.backlog.Requests("t", c.poller.Now(), 10, Terms{})
	check(t, late.Commit(t.Context()))
	c.poll()
	check(t, c.Claim(t.Context(), requests))
	if got := ids(append(requests[0].Jobs, c.claim(10, 1)...)); !slices.Equal(got, []int64{2, 3, 1}) {
		t.Errorf("claimed %v, want 2, 3 and then 1", got)
	}
}

func TestAProbeForgetsKeysThatOthersHaveServed(t *testing.T) {
	q := newQueue(t)
	idle, busy := q.claimer(), q.claimer()
	q.exec("select count(sluice.enqueue('t', key => i::text)) from generate_series(1, 600) i")
	idle.poll()
	busy.poll()
	busy.claim(599, 599)
	for requests := idle.backlog.Lookups("t", idle.poller.Now()); requests != nil; requests = idle.backlog.Lookups("t", idle.poller.Now()) {
		check(t, idle.Claim(t.Context(), requests))
	}
	if len(idle.backlog.keys) != 1 {
		t.Errorf("%d keys are remembered, want the one that still has a job", len(idle.backlog.keys))
	}
	q.expect(1, "select count(*) from sluice.queue where owner is null")
}

// proxied returns a claimer behind a proxy whose next claim can be caught by the marker.
// The queue has three jobs for it, with the given body.
func proxied(q *queue, body string) (c *claimer, proxy *pgtest.Proxy, marker []byte) {
	q.t.Helper()
	proxy = pgtest.NewProxy(q.t, q.url)
	c = q.claimerVia(proxy.URL())
	q.exec("select sluice.enqueue('t', key => 'the-marker', body_bytes => " + body + ") from generate_series(1, 3)")
	c.poll()
	return c, proxy, []byte("the-marker")
}

func TestAClaimWhoseAnswerIsLostIsGivenBack(t *testing.T) {
	q := newQueue(t)
	c, proxy, marker := proxied(q, "null")
	proxy.Intercept(marker, pgtest.LoseAnswer)
	if _, err := c.tryClaim(t.Context(), 10); err == nil {
		t.Fatal("the claim did not fail")
	}
	q.expect(3, "select count(owner) from sluice.queue")

	c.poll()
	if jobs := c.claim(10, 3); jobs[0].Attempt != 1 {
		t.Errorf("the lost claim used an attempt: %+v", jobs[0])
	}
	q.expect(0, "select count(*) from sluice.all_attempts")
}

func TestAClaimThatReachesTheDatabaseLateTakesNothing(t *testing.T) {
	q := newQueue(t)
	q.url = pgtest.Direct(q.url) // Only the end of its session shows that the late claim is over.
	c, proxy, marker := proxied(q, "null")
	proxy.Intercept(marker, pgtest.HoldRequest)
	var zombie int
	check(t, c.Pool.QueryRow(t.Context(), "select pg_catalog.pg_backend_pid()").Scan(&zombie))
	if _, err := c.tryClaim(t.Context(), 10); err == nil {
		t.Fatal("the claim did not fail")
	}
	c.poll()

	proxy.Restore()
	pgtest.Eventually(t, "the late claim to end", func() bool {
		return q.count(fmt.Sprint("select count(*) from pg_stat_activity where pid = ", zombie)) == 0
	})
	q.expect(0, "select count(owner) from sluice.queue")
	c.claim(10, 3)
}

func TestAFrozenClientLeavesNoClaimOpen(t *testing.T) {
	q := newQueue(t)
	q.exec("update sluice.settings set max_body = 1e9")
	c, proxy, marker := proxied(q, "repeat('x', 8000000)::bytea")
	stalled := proxy.Intercept(marker, pgtest.StallAnswer)
	claimed := make(chan error)
	go func() {
		_, err := c.tryClaim(t.Context(), 10)
		claimed <- err
	}()
	<-stalled
	pgtest.Eventually(t, "the claim to commit with its answer unread", func() bool {
		return q.count("select count(owner) from sluice.queue") == 3
	})
	proxy.Restore()
	check(t, <-claimed)
}

func TestKeysThatOthersHaveServedCostFewClaims(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.exec("select count(sluice.enqueue('t', key => i::text)) from generate_series(1, 1000) i")
	c.poll()
	q.exec("delete from sluice.queue where job_id < 1000")
	for claims := 1; q.count("select count(owner) from sluice.queue") == 0; claims++ {
		_, err := c.tryClaim(t.Context(), 1)
		if check(t, err); claims > 10 {
			t.Fatal("ten claims of one job have not reached the one key that has a job")
		}
	}
}
