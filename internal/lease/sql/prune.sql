-- Deletes up to $3 arrivals that every dispatcher has read, from the low-water mark $1. $4 is the mark
-- for sluice.leases, and both hold in epoch $2. Returns the epoch, the next two marks and the count.
with here as materialized (
    select (select epoch from sluice.current_epoch), pg_current_snapshot() as snapshot
), lease as materialized (
    select epoch, read_below, expires_at from sluice.leases($2, $4)
), span as materialized (
    select case when here.epoch = $2::text then $1::xid8 else '0' end as low, (
        -- A dispatcher that has not read in this epoch yet may need any of them.
        select case when bool_and((d.epoch = here.epoch) is true)
            then least(min(d.read_below), pg_snapshot_xmin(here.snapshot)) end
        from lease d
    ) as high
    from here
), batch as materialized (
    select ctid, xid from sluice.arrivals
    where xid >= (select low from span) and xid < (select high from span)
    order by xid
    limit $3
    for update skip locked
), restored as materialized (
    -- A row that is visible though its id has not been given out came with a dump.
    select ctid from sluice.arrivals
    where xid >= (select pg_snapshot_xmax(snapshot) from here where epoch <> $2)
    for update skip locked
), gone as (
    delete from sluice.arrivals where ctid = any (array(select ctid from batch union all select ctid from restored))
)
select
    (select coalesce(epoch, '') from here), (select least(min(nullif(expires_at, '-infinity')), now()) from lease),
    case when count(*) = $3 then max(xid) else (select greatest(low, high) from span) end,
    count(*)
from batch
