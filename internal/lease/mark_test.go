package lease

import (
	"testing"
	"time"
)

func TestMarksReachEveryDispatcherAndArePrunedWhenTheyEnd(t *testing.T) {
	q := newQueue(t)
	writer, reader := q.claimer(), q.claimer()
	now := time.Now()
	rate := RateCheckpoint{Target: "t", Key: `"k\`, FullAt: now.Add(time.Hour), EmptyAt: now.Add(-time.Hour)}
	ended := Hold{Target: "t", Until: now.Add(-time.Second), Status: 429}
	check(t, writer.WriteLimits(t.Context(), []Hold{ended}, []RateCheckpoint{rate}))

	announced := reader.poll().Holds
	holds, stored, err := reader.poller.Limits(t.Context(), []string{"t", "other"}, []string{"t"})
	check(t, err)
	if len(announced) != 1 || len(holds) != 0 || len(stored) != 1 || len(reader.poll().Holds) != 0 {
		t.Fatalf("%v were announced; %v and %v still count", announced, holds, stored)
	}
	late := stored[0].EmptyAt.Sub(rate.EmptyAt)
	if stored[0].Key != rate.Key || late < -time.Millisecond || late > time.Minute {
		t.Errorf("got %v, want %v or a little later", stored[0], rate)
	}
	check(t, new(Pruner).Prune(t.Context(), q.pool))
	q.expect(1, "select count(*) from sluice.marks")
	q.expect(1, "select count(*) from sluice.marks where kind = 'rate'")
}

func TestOnlyJobsThatHaveWaitedOutAnOutageAreGivenUp(t *testing.T) {
	q := newQueue(t)
	c := q.claimer()
	q.enqueue(4500, 0)
	c.poll()
	c.claim(1, 1)
	q.exec("update sluice.jobs set created_at = now() - interval '2 hours' where id % 2 = 1")
	for _, tc := range []struct {
		outage string
		dead   int
	}{
		{"null", 0},
		{"json_build_object('since', now() - interval '59 minutes')", 0},
		{"json_build_object('since', now() - interval '61 minutes')", 2249},
	} {
		q.exec("update sluice.shares set outage = " + tc.outage)
		check(t, c.GiveUp(t.Context(), "t", time.Hour, "why"))
		q.expect(tc.dead, "select count(*) from sluice.finished join sluice.all_attempts a using (job_id) where state = 'dead' and a.error = 'why'")
		q.expect(4500-tc.dead, "select count(*) from sluice.queue")
	}
}
