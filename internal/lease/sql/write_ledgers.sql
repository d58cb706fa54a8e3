-- Dispatcher $1 replaces each of the ledgers $2 by $4 and $5, if it is still at version $3.
-- $6 is null, or the microseconds since its last start as the holder.
-- Returns the places in $2 of those that it wrote.
with current as materialized (
    select s.ctid
    from unnest($2::text[], $3::bigint[]) w (target, version),
    lateral (select ctid from sluice.shares where target = w.target and version = w.version for update skip locked) s
    where exists (select from sluice.dispatchers where id = $1 and expires_at > statement_timestamp())
)
update sluice.shares
set version = version + 1, xid = pg_current_xact_id(),
    (holders, outage, last_start) = (
        select ($4::jsonb[])[n], ($5::jsonb[])[n],
            greatest(last_start, clock_timestamp() - ($6::bigint[])[n] * interval '1 microsecond')
        from array_position($2, target) n
    )
where ctid = any (array(select ctid from current))
returning array_position($2, target)
