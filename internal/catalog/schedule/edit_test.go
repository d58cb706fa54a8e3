package schedule_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/schedule"
)

func TestPutSaysWhatChangedAndKeepsTheOwner(t *testing.T) {
	s := newSite(t)
	const first = `{"cron": "@daily", "job": {"target": "t", "headers": {"A": "1", "B": "2"}, "body": [1]}}`
	s.interact(func(tx catalog.Tx) {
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
	s.interact(func(tx catalog.Tx) {
		if c := s.putIn(tx, "a", hourly, "file"); c.Changed || c.Before.Owner != "" {
			t.Errorf("a new owner: %+v", c)
		}
		names, err := schedule.Kind.Store.Undeclared(t.Context(), tx, "file", []string{})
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

func TestAURLsPasswordStaysAtItsOrigin(t *testing.T) {
	s := newSite(t)
	const path, masked = "/v1/schedules/a", `, "headers": {"authorization": "***"}`
	at := func(url, more string) string { return `{"cron": "@daily", "job": {"url": "` + url + `"` + more + `}}` }
	s.put("a", at("https://ada:secret@one.example/a", ""))
	// The second round shows that a put at the same origin doesn't make an ordinary header of the password.
	for range 2 {
		for _, elsewhere := range []string{
			at("https://two.example/a", masked), at("http://one.example/a", masked), at("https://one.example:8443/a", masked),
			`{"cron": "@daily", "job": {"target": "t"` + masked + `}}`,
		} {
			if body := s.Call(422, "PUT", path, elsewhere).Body; !strings.Contains(body, "is not sent elsewhere") {
				t.Errorf("%s: got %s", elsewhere, body)
			}
			s.Call(422, "POST", "/v1/apply", `{"schedules": {"a": `+elsewhere+`}}`)
		}
		s.Call(200, "PUT", path, at("https://one.example/b", masked))
		s.expect(1, `select count(*) from sluice.schedules
			where url = 'https://one.example/b' and headers = '{"Authorization": "Basic YWRhOnNlY3JldA=="}'`)
	}
	// A header that was given as one is the user's to move.
	s.Call(200, "PUT", path, at("https://one.example/a", `, "headers": {"Authorization": "Bearer x"}`))
	s.Call(200, "PUT", path, at("https://two.example/a", masked))
}
