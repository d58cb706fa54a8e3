-- Finds the earliest timer, and up to $5 that are due. Every row has the former; there is a row even if there is neither.
--
-- Each tick leaves a dead entry at the head of the index, so the search starts at ($3, $4), the earliest timer in
-- snapshot $2. A tick only moves a timer forward. One can lie further back only if a user has changed
-- its schedule since, or if the database has gone back in time and so left epoch $1.
with here as materialized (
    select (select epoch from sluice.current_epoch), pg_current_snapshot() as snapshot, clock_timestamp() as now
), before as materialized (
    select nullif($2::text, '')::pg_snapshot as snapshot from here where epoch = $1::text
), unseen as materialized (
    select pg_snapshot_xmax(before.snapshot) as low, pg_snapshot_xmax(here.snapshot) as high from before, here
    union all
    select xid, xid from before, here, pg_snapshot_xip(before.snapshot) xid where pg_visible_in_snapshot(xid, here.snapshot)
), start as materialized (
    select $3::timestamptz as due_at, $4::text collate "C" as name
    union all
    select '-infinity', '' where not exists (select from before)
    union all
    select due_at, name from unseen,
        lateral (select name from sluice.schedules where xid between low and high offset 0) changed,
        lateral (select due_at from sluice.timers where schedule = name order by version desc limit 1) timer
    order by due_at, name limit 1
), earliest as materialized (
    select timer.* from start, lateral (
        select due_at, schedule as name from sluice.timers
        where due_at is not null and (due_at, schedule || '') >= (start.due_at, start.name)
        order by due_at, schedule || '' limit 1
    ) timer
)
select coalesce(epoch, ''), snapshot::text, now, coalesce(earliest.due_at, 'infinity'), coalesce(earliest.name, ''),
    coalesce(due.schedule, ''), coalesce(version, 0), coalesce(next_run_at, now), coalesce(cron, ''), coalesce(timezone, ''), coalesce(size, 0)
from here
left join earliest on true
left join lateral (
    select schedule, version, next_run_at, s.* from (
        select * from sluice.timers
        where (due_at, schedule || '') >= (earliest.due_at, earliest.name) and due_at <= here.now
        order by due_at, schedule || '' limit $5
    ) timer,
    lateral (select cron, timezone, octet_length(body) as size from sluice.schedules where name = schedule limit 1) s
) due on true
