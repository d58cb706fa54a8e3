-- The marks, and whether a turn would find work under the stored periods. An unknown period keeps everything.
-- With $1 it searches from the start, and not from the marks.
with newest as materialized (
    -- A crash may have undone deletions that the marks count on, and a clock that was set back puts jobs behind them.
    select r.*, here.epoch as current_epoch, (r.epoch = here.epoch and r.taken_at <= clock_timestamp()) is true as valid,
        coalesce(s.retention, interval '36500 days') as keep_others, coalesce(s.dead_retention, interval '36500 days') as keep_dead
    from (select * from sluice.retention order by version desc limit 1) r,
        (select (select epoch from sluice.current_epoch)) here,
        (select * from sluice.settings where only_row) s
)
select version, coalesce(current_epoch, ''), valid, busy, taken_at, now(), pg_snapshot_xmin(pg_current_snapshot()),
    pg_stat_get_tuples_inserted('sluice.finished'::regclass), keep_others, keep_dead,
    settled, probe_xid, probed_at, others_sure, others_next, dead_sure, dead_next,
    case when valid and not busy then exists (
        select from (values (false, others_next, keep_others), (true, dead_next, keep_dead)) kind (dead, next, period),
            lateral (
                select from sluice.finished
                where (state = 'dead') = kind.dead
                  and finished_at >= case when $1 then '-infinity' else kind.next end and finished_at < now() - kind.period
                limit 1
            ) expired
    ) else false end
from newest
