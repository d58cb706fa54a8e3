package governor_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/dbwatch/governor"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func (s *site) knows() governor.Status {
	s.t.Helper()
	return sluicetest.Decode[governor.Budget](s.t, s.Call(http.StatusOK, http.MethodGet, "/v1/budgets/b", "")).Status
}

func TestABudgetThatMayMissACutTagIsLimited(t *testing.T) {
	const budget = `"match": {"application_name": "bi", "tags": {"action": "report"}}, "max_duration": "1h"`
	s := start(t, budget)
	admin := pgtest.Admin(s.DatabaseURL)
	s.g = s.governorOn(admin)
	bi := admin + "&application_name=bi"
	padded := func(n int) string { return "select '" + strings.Repeat("x", n) + "'" }
	long := padded(2000)
	for _, tt := range []struct {
		name, url, query string
		limited          bool
	}{
		{"a short query with no tag", bi, padded(900), false},
		{"the tag comes first", bi, tag + long, false},
		{"another value comes first", bi, "/*action='checkout'*/" + long, false},
		{"another application", admin, long + tag, false},
		{"the tag comes last", bi, long + tag, true},
		{"the cut falls inside the tag", bi, padded(1000) + tag, true},
		{"the cut falls inside a character", bi, "select 'xyz" + strings.Repeat("😀", 300) + "'" + tag, true},
		{"another key comes first", bi, "/*app='shop'*/" + long + tag, true},
	} {
		s.Call(http.StatusNoContent, http.MethodDelete, "/v1/budgets/b", "")
		s.put("b", budget)
		session := s.connect(tt.url).must("begin").must(tt.query)
		s.govern()
		session.must("commit")
		if got := s.knows(); (got.State == "limited") != tt.limited || got.SeesAll == tt.limited {
			t.Errorf("%s: got %s, sees_all %v", tt.name, s.status(), got.SeesAll)
		}
	}
	has(t, s.status(), `and application "bi" was cut at 1024 bytes`)
	has(t, s.status(), "put the tags first, raise track_activity_query_size")

	s.put("b", budget+`, "mode": "enforce"`)
	equal(t, "in another mode", s.knows().State, "limited")
	s.Execute("update sluice.budget_misses set query_size = 512")
	equal(t, "once the room has grown", s.status(), "active")
	s.Execute("update sluice.budget_misses set query_size = 1024, at = now() - interval '2 days'")
	equal(t, "two days later", s.status(), "active")
	s.Execute("update sluice.budget_misses set at = now()")
	s.put("b", `"match": {"application_name": "bi"}, "max_duration": "1h"`)
	s.connect(bi).must("begin").must(long + tag)
	s.govern()
	equal(t, "with no tags to match", s.status(), "active")
}

func TestAStatusSaysWhatIsNotKnown(t *testing.T) {
	s := start(t, aSecond)
	equal(t, "refusals known with no max_concurrent", s.knows().RefusalsKnown, true)
	s.put("b", one)
	equal(t, "refusals known with one", s.knows().RefusalsKnown, false)

	role, _ := s.role("governor")
	s.Execute("update sluice.governor set role = '" + role + "'")
	equal(t, "sees all with no grant", s.knows().SeesAll, false)
	s.Execute("grant pg_read_all_stats to " + role)
	equal(t, "sees all with the grant", s.knows().SeesAll, true)
}
