package health_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/dbwatch/health"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func TestASchedulesRefusedTicksWarn(t *testing.T) {
	t.Parallel()
	s := shared(t)
	c := sluicetest.NewOn(t, s.url)
	c.Target("gone", "https://example.com/", "")
	c.Call(http.StatusCreated, http.MethodPut, "/v1/schedules/nightly", `{"cron": "@every 1s", "job": {"target": "gone"}}`)
	s.want("schedules", health.OK)
	c.Call(http.StatusNoContent, http.MethodDelete, "/v1/targets/gone?force=true", "")
	dispatcher := c.Dispatcher()
	s.await("schedules", health.Warn, `"nightly" has had`, "refused in a row", "gone", "sluice schedules show nightly")
	dispatcher.Stop()
	c.Call(http.StatusOK, http.MethodPost, "/v1/schedules/nightly/pause", "")
	s.want("schedules", health.OK)
}

func TestALimitedBudgetWarns(t *testing.T) {
	t.Parallel()
	s := shared(t)
	s.want("budgets", health.OK)
	sluicetest.NewOn(t, s.url).Call(http.StatusCreated, http.MethodPut, "/v1/budgets/bi",
		`{"match": {"role": "no\u001bbody"}, "max_concurrent": 1}`)
	s.want("budgets", health.Warn, `1 budget: "bi"`, "there is no role")
}

func TestTheStoredSettingsAreShown(t *testing.T) {
	t.Parallel()
	s := shared(t)
	s.want("settings", health.OK, "SLUICE_RETENTION=7d, SLUICE_DEAD_RETENTION=30d, SLUICE_MAX_BODY=1MiB, "+
		"SLUICE_AUDIT_RETENTION=365d.", "!unknown")
	s.exec("update sluice.settings set retention = null, dead_retention = null")
	s.want("settings", health.OK, "SLUICE_RETENTION=unknown", "deletes nothing")
	s.exec("insert into sluice.finished (job_id, finished_at, state) values (1, now() - interval '8 days', 'succeeded')")
	s.want("settings", health.Warn, "\n  SLUICE_RETENTION=7d sluice migrate")
}

func TestASilentDispatchersFiguresStopCounting(t *testing.T) {
	t.Parallel()
	s := shared(t)
	report := func(id int, ago string, succeeded int) string {
		return fmt.Sprintf(`
			insert into sluice.dispatchers (id, expires_at, version, started_at) values (%d, now() + '1 hour', '1.2',
				now() - interval '1 hour');
			insert into sluice.pulses (at, dispatcher, span, claims, claimed, claim_us, succeeded, retried, died,
				interrupted, open, max_open, oldest_due, oldest_target, host)
			values (now() - interval '%s', %[1]d, '5 s', 1, 1, 900, %[3]d, 0, 0, 0, 0, 1, now() - interval '1 hour', 't',
				'web-%[1]d');`, id, ago, succeeded)
	}
	s.exec(report(1, "14 s", 100))
	s.want("dispatchers", health.Warn, "No dispatcher is reporting", `host "web-1" (version "1.2", no report for `)
	s.want("oldest_due", health.OK, "No job is overdue")
	s.want("claim_time", health.OK, "No live dispatcher")
	s.exec(fill(1, "t", "0"))
	s.want("dispatchers", health.Critical, "with 1 job due")

	// An idle one reports less often.
	s.exec(report(2, "11 s", 0))
	s.want("dispatchers", health.Warn, "Sluice has 1 live dispatcher", "web-1", "!web-2")
	s.want("oldest_due", health.Warn)
	s.want("claim_time", health.OK, "0.9 ms")
}
