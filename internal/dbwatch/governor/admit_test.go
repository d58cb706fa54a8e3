package governor_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/db"
)

const enter = "begin; " + admit

func (c *session) refused() {
	c.site.t.Helper()
	c.fails(full, enter)
	c.must("rollback")
}

func TestPlaceIsHeldUntilTheTransactionEnds(t *testing.T) {
	s := start(t, tagged+`"max_concurrent": 2`)
	s.put("other", one)
	s.put("unlimited", aSecond)
	a, b, c := s.app().must(enter), s.app().must(enter), s.app()
	c.refused()
	c.must("select sluice.admit('Other'), sluice.admit('unlimited')")
	c.fails("42704", "select sluice.admit('missing')")
	c.fails("42704", "select sluice.admit(null)")

	a.must("commit")
	b.must(admit) // It must not take the place that a has left.
	a.must("begin; savepoint s; " + admit)
	c.refused()
	a.must("rollback to s")
	c.must(enter)

	s.Call(204, http.MethodDelete, "/v1/budgets/b", "")
	s.put("b", one)
	a.fails(full, admit)
}

func TestAdmitNeedsTwoGrantsAndWritesNothing(t *testing.T) {
	s := start(t, one)
	role, url := s.role("app")
	c := s.connect(url)
	s.Execute("grant usage on schema sluice to " + role)
	c.fails("42501", admit)
	s.Execute("grant execute on function sluice.admit to " + role)
	c.must("begin isolation level serializable read only; " + admit)
	s.app().refused()
	equal(t, "sessions with no id", s.Count("select count(*) from pg_stat_activity where backend_xid is null and usename = '"+role+"'"), 1)
	c.must(`do $$ begin assert current_setting('lock_timeout') = '0'; end $$; commit`)

	s.app().must("begin; lock sluice.budgets")
	c.fails(full, admit)
}

func TestLoweredBudgetCountsThePlacesBeyondIt(t *testing.T) {
	s := start(t, tagged+`"max_concurrent": 4, "mode": "enforce"`)
	var in []*session
	for range 4 {
		in = append(in, s.app().must(enter))
	}
	s.put("b", tagged+`"max_concurrent": 2, "mode": "enforce"`)
	last := in[3].must(admit).run(report)
	s.govern()
	s.recorded()
	in[0].must("commit").refused()
	in[1].must("commit").refused()
	in[2].must("commit").must(enter)
	in[0].refused()
	s.finish(last)
}

func TestRacingCallersGetExactlyThePlacesThatAreFree(t *testing.T) {
	s := start(t, tagged+`"max_concurrent": 4`)
	callers := make([]*session, 8)
	for i := range callers {
		callers[i] = s.app()
	}
	for _, c := range callers[:3] {
		c.must(enter)
	}
	s.app().must(enter) // It keeps the fourth place, which the lowered budget doesn't have.
	s.put("b", tagged+`"max_concurrent": 3`)
	for range 25 {
		var race sync.WaitGroup
		var admitted atomic.Int32
		for _, c := range callers {
			c.must("rollback")
		}
		for _, c := range callers {
			race.Go(func() {
				if err := c.try(enter); err == nil {
					admitted.Add(1)
				} else if db.Code(err) != full {
					t.Error(err)
				}
			})
		}
		race.Wait()
		equal(t, "admitted", admitted.Load(), 2)
	}
}

func TestAdmittedReportOutranksAnOlderOne(t *testing.T) {
	for name, ask := range map[string]string{"this budget": enter, "another budget": "begin; select sluice.admit('other')"} {
		t.Run(name, func(t *testing.T) {
			s := start(t, one)
			s.put("other", `"match": {"role": "nobody"}, "max_concurrent": 1`)
			rude := s.app().run(report)
			polite := s.app().must(ask).run(report)
			s.govern()
			rude.ends(canceled)
			s.recorded(cancelExcess)
			s.finish(polite)
		})
	}
}

func TestCallerThatIsBeingRefusedIsNotCounted(t *testing.T) {
	s := start(t, one)
	s.app().must(enter)
	caller := s.app().must(noHold)
	s.govern()
	// A look catches it in the middle of its call.
	caller.run(report + "; " + admit)
	s.step(s.g)
	s.finish()
	caller.ends(full)
	s.govern()
	s.recorded()
}
