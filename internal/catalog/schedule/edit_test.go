package schedule_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/catalog/schedule"
)

func TestPutSaysWhatChangedAndKeepsTheOwner(t *testing.T) {
	s := newSite(t)
	const first = `{"cron": "@daily", "job": {"target": "t", "headers": {"A": "1", "B": "2"}, "body": [1]}}`
	s.interact(func(tx pgx.Tx) {
		if c := s.putIn(tx, "b", first, "file"); !c.Changed || c.Before != nil || c.After.Owner != "file" {
			t.Errorf("a new schedule: %+v", c)
		}
		for _, step := range []struct {
			body    string
			changed bool
		}{
			{first, false},
			{`{"job": {"body": [1], "key": null, "headers": {"B": "***", "A": "1"}, "target": "t"}, "timezone": "UTC", "cron": "@daily"}`, false},
			{strings.Replace(first, `"2"`, `"3"`, 1), true},
			{first, true},
			{strings.Replace(first, "[1]", "[ 1 ]", 1), true},
		} {
			if c := s.putIn(tx, "b", step.body, "file"); c.Changed != step.changed || !c.After.NextRunAt.Equal(*c.Before.NextRunAt) {
				t.Errorf("%s: got %+v, want changed %v", step.body, c, step.changed)
			}
		}
	})
	s.Call(200, "PUT", "/v1/schedules/b", hourly)
	s.put("a", hourly)
	s.put("c", hourly)
	s.interact(func(tx pgx.Tx) {
		if c := s.putIn(tx, "a", hourly, "file"); c.Changed || c.Before.Owner != "" {
			t.Errorf("a new owner: %+v", c)
		}
		names, err := schedule.Owned(t.Context(), tx, "file")
		if check(t, err); !slices.Equal(names, []string{"a", "b"}) {
			t.Errorf("the owner has %v", names)
		}
	})
}

func TestEditsThatRaceLeaveOneTimer(t *testing.T) {
	s := newSite(t)
	var callers sync.WaitGroup
	for _, call := range [][3]string{
		{"PUT", "", hourly}, {"PUT", "", strings.Replace(hourly, "1h", "2h", 1)}, {"DELETE"}, {"POST", "/pause"}, {"POST", "/resume"},
	} {
		callers.Go(func() {
			for range 20 {
				// On a busy machine, a lock's timeout may pass.
				if answer, err := s.Try(call[0], "/v1/schedules/a"+call[1], call[2]); err != nil || !slices.Contains([]int{200, 201, 204, 404, 503}, answer.Status) {
					t.Errorf("%v: got %d %s (%v)", call, answer.Status, answer.Body, err)
				}
			}
		})
	}
	callers.Wait()
	s.expect(s.Count("select count(*) from sluice.schedules"), "select count(*) from sluice.timers")
}
