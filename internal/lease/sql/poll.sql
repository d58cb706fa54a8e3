-- What was committed between snapshot $1, taken in epoch $2, and this statement's own.
-- One row has the new snapshot and what changed; the others are arrivals.
with here as materialized (
    select (select epoch from sluice.current_epoch), pg_current_snapshot() as snapshot
), before as materialized (
    select nullif($1::text, '')::pg_snapshot as snapshot from here where epoch = $2::text
), ended as materialized (
    -- Ids from the new xmax on are left for later, and a restored dump may hold ids from the future.
    select pg_snapshot_xmax(before.snapshot) as low, pg_snapshot_xmax(here.snapshot) as high, pg_snapshot_xmax(here.snapshot) as xmax
    from before, here
    union all
    -- Those that were open then. One that still is isn't looked at, however much it has written.
    select xid, xid, pg_snapshot_xmax(here.snapshot)
    from before, here, pg_snapshot_xip(before.snapshot) xid
    where pg_visible_in_snapshot(xid, here.snapshot)
)
-- OFFSET 0 keeps each lateral an index range scan.
select coalesce(epoch, ''), snapshot::text, clock_timestamp(),
    array(select name from ended, lateral (
        select name from sluice.targets where xid between low and high and xid < ended.xmax offset 0) t),
    (select json_object_agg(target, version) from ended, lateral (
        select target, version from sluice.shares where xid between low and high and xid < ended.xmax offset 0) s),
    (select json_agg(m) from ended, lateral (
        select * from sluice.marks where xid between low and high and xid < ended.xmax offset 0) m where kind <> 'rate'),
    now(), null, null, null, null, null, null, null, null, null, null
from here
union all
select null, null, null, null, null, null, null,
    target, key, priority, min(first_due), min(first_job), max(last_due), tried is true, coalesce(sum(jobs), 0), min(first_alarm), max(last_alarm)
from ended, lateral (select * from sluice.arrivals where xid between low and high and xid < ended.xmax offset 0) a
-- By the second, so that one range doesn't span the dead entries between a late commit and a fresh one.
group by target, key, priority, tried is true, date_bin('1 second', first_due, '2000-01-01T00:00:00Z'), first_alarm < now()
