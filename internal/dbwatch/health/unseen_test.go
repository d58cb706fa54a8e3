package health_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/dbwatch/health"
)

// The function is a mock with the columns that Amazon documents.
func TestAnAuroraReaderIsNamed(t *testing.T) {
	t.Parallel()
	s := alone(t)
	mock := func(body string) {
		s.exec(`create or replace function pg_catalog.aurora_replica_status(out server_id text, out session_id text, out feedback_xmin xid)
			returns setof record language plpgsql as $$ begin ` + body + `; end $$`)
	}
	held := s.count("select pg_current_xact_id()::text::bigint")
	mock(fmt.Sprintf(`return query values ('writer', 'MASTER_SESSION_ID', '%d'::xid),
		('idle', 'a', '0'), ('new', 'b', null), ('reports', 'c', '%[1]d')`, held))
	s.watch()
	s.await("horizon", health.Warn, `Aurora reader "reports"`, "!writer", "!idle", "!new")

	mock("raise insufficient_privilege")
	s.await("horizon", health.OK)
}

func TestAVacuumThatRemovesNothingIsNotPassedOver(t *testing.T) {
	t.Parallel()
	s := alone(t, "autovacuum=off")
	s.HorizonWarn = 5 * time.Minute
	s.sample()
	// No holder is listed, as on a server whose replicas report by a way of their own. The dead rows come after the vacuum,
	// and the samples say that they were there before it.
	s.exec("vacuum sluice.queue")
	s.flushed(churn(45000))
	past := func(dead string) string {
		return `delete from sluice.samples where slot < now() - interval '1 min';
			insert into sluice.samples (slot, at, xid, horizon, horizon_age, horizon_held, job_ids, transaction_id_age,
				dispatchers, targets_down, dead_tuples, table_bytes)
			select t, t, 0, 0, '0', '0', 0, 0, 0, 0, jsonb_build_object('queue', dead), '{}'
			from unnest(array[` + dead + `]) with ordinality d (dead, n), lateral (select now() - (6 - n) * interval '55 s') past (t);
			update sluice.samples set dead_tuples = '{"queue": 45000}' where xid > 0`
	}
	s.exec(past("30000, 40000, 40000, 45000"))
	s.want("horizon", health.Warn, "stands still", `"queue"`, "!Nothing")
	s.exec(past("30000, 40000, 10, 45000"))
	s.want("horizon", health.OK, "Nothing holds")
}
