package sql_test

import (
	"net/http"
	"testing"
)

func TestRareOptionsStayWithTheirJobs(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	a.Enqueue(`{"target": "email", "key": "none"}`)
	a.Call(http.StatusCreated, http.MethodPut, "/v1/schedules/a", `{"cron": "@daily", "job": {"target": "email", "key": "tick"}}`)
	if a.Count("select count(*) from sluice.schedules where options is null") != 1 {
		t.Error("a schedule without options must store null")
	}
	a.Execute(`update sluice.schedules set options = '{"n": 2}'`)
	a.Execute(`select sluice.run_schedule('a'), sluice.bury_tick('a', 'refused')`)
	a.Execute(`select from sluice.store_jobs('{email,email}', null, null, null, null, '{1,1}', null, null, null, '{none,batch}',
		null, null, null, null, option_sets => array[null, '{"n": 1}']::jsonb[])`)

	for condition, want := range map[string]int{
		`key = 'none' and options is null`:       2,
		`key = 'batch' and options = '{"n": 1}'`: 1,
		`key = 'tick' and options = '{"n": 2}'`:  2,
	} {
		if got := a.Count("select count(*) from sluice.jobs where " + condition); got != want {
			t.Errorf("%d jobs have %s, want %d", got, condition, want)
		}
	}
}
