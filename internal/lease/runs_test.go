package lease

import (
	"slices"
	"testing"
	"time"
)

// claimRuns is claimHead for batches of up to most jobs. The keys may come in any order, and a key's jobs may not.
func (c *claimer) claimRuns(most int, want ...int64) (jobs []Job) {
	c.t.Helper()
	c.backlog.WakeAll()
	requests := c.backlog.Requests("t", c.poller.Now().Add(time.Hour), 10, Terms{Ordered: true, Batch: batchOf(most)})
	check(c.t, c.Claim(c.t.Context(), requests))
	slices.SortFunc(requests, func(a, b *ClaimRequest) int { return int(a.low - b.low) })
	for _, request := range requests {
		jobs = append(jobs, request.Jobs...)
	}
	if !slices.EqualFunc(jobs, want, func(j Job, id int64) bool { return j.ID == id }) {
		c.t.Fatalf("claimed %v, want the jobs %v", jobs, want)
	}
	return jobs
}

func TestAnOrderedBatchIsItsKeysNextJobsUpToOneThatCannotBeTaken(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.exec(`select sluice.enqueue('t', key => 'k', priority => i, delay => case when i = 8 then interval '1 day' end)
		from generate_series(1, 9) i`)
	c.poll()
	first := c.claimRuns(3, 1, 2, 3)
	c.claimRuns(3) // The head is owned.
	c.finish(first[:1], Succeeded)
	c.finish(first[1:2], Released)
	c.poll()
	c.finish(c.claimRuns(3, 2), Succeeded) // Job 3 is owned.
	c.finish(first[2:], Succeeded)

	lock := q.begin("select from sluice.queue where job_id = 5 for update")
	locked := c.claimRuns(10, 4)
	q.expect(1, "select count(*) from sluice.queue where owner is not null")
	c.finish(locked, Succeeded)
	c.claimRuns(10)
	check(t, lock.Rollback(t.Context()))
	c.finish(c.claimRuns(10, 5, 6, 7), Succeeded) // Job 8 is not due.
	c.claimRuns(10)

	q.exec("update sluice.targets set last_orphan = 8")
	c.finish(c.claimRuns(10, 8, 9), Canceled)
	if c.claimRuns(10); len(c.backlog.keys) != 0 {
		t.Error("a key with no jobs is remembered")
	}
}

func TestEachOrderedKeyHasItsOwnRunAndALapsedLeaseNone(t *testing.T) {
	q := newQueue(t)
	q.exec("select sluice.enqueue('t', key => k) from unnest('{a, b, a, b, a, b}'::text[]) k")
	lapsed := q.claimer()
	lapsed.expire()
	lapsed.claimRuns(2)
	q.claimer().claimRuns(2, 1, 3, 2, 4)
}

func TestAnOrderedBatchNeverPassesAJobThatCommittedBeforeOneOfItsOwnWasEnqueued(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	late := q.begin("select sluice.enqueue('t', key => 'k')")
	q.exec("select sluice.enqueue('t', key => 'k')")
	c.poll()
	check(t, late.Commit(t.Context()))
	q.exec("select sluice.enqueue('t', key => 'k')")
	c.finish(c.claimRuns(10, 2), Succeeded)
	c.poll()
	c.claimRuns(10, 1, 3)
}

func TestAnOrderedBatchCostsTheSameBehindABacklog(t *testing.T) {
	q := newQueue(t)
	c := q.pinnedClaimer()
	const enqueue = `select count(*) from sluice.store_jobs(array_fill('t'::text, $1), null, null, null, null,
		array_fill('{}'::bytea, $1), null, null, null, array_fill('k'::text, $1), null, null, null, null)`
	cost := func(backlog int, want ...int64) int {
		_, err := q.admin.Exec(t.Context(), enqueue, []int{backlog})
		check(t, err)
		c.poll()
		return q.measured(c, func() { c.finish(c.claimRuns(3, want...), Succeeded) })
	}
	if first, later := cost(3, 1, 2, 3), cost(10_000, 4, 5, 6); later > first+50 {
		t.Errorf("a batch took %d buffers at first, and %d with a backlog", first, later)
	}
}

func TestArrivalsCountTheirJobsAndABacklogFromBeforeIsTakenToBeLarge(t *testing.T) {
	q := newQueue(t)
	q.enqueue(2, 0)
	c, counted := q.claimer(), 0
	c.read.Store(new(bookmark))
	c.poller = NewPoller(c.Lease, func(a Arrival) {
		c.backlog.Add(a.Lane, a.Range)
		counted += a.Jobs
	})
	expect := func(want int) {
		t.Helper()
		counted = 0
		if c.poll(); counted != want {
			t.Fatalf("%d jobs were counted, want %d", counted, want)
		}
	}
	expect(uncounted)
	q.enqueue(3, 0)
	q.enqueue(4, 0)
	expect(7)
	c.finish(c.claim(2, 2), Released)
	expect(2)
}
