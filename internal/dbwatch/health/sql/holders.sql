-- The start of a WITH list. holder is what keeps vacuum from removing dead rows of this database's tables, oldest first.
with recursive here as materialized (
    select pg_snapshot_xmin(s)::text::bigint as oldest_running, pg_snapshot_xmax(s)::text::bigint as next_xid,
        -- The index has dead entries below the oldest sample that is kept.
        coalesce((
            select case when xmin::text::bigint = xid & 4294967295 then xid end
            from sluice.samples where slot >= now() - interval '24 hours' order by slot limit 1
        ), 0) as first_xid
    from pg_current_snapshot() s
), vacuum as materialized (
    select pid from pg_stat_progress_vacuum
), pin (kind, xid, writes, began, pid, role, application, database, state, query, query_start, name) as (
    -- A reader counts only in this database. A writer counts anywhere, because every snapshot here reaches back to it.
    select case when a.datid is null then 'standby' else 'session' end, held.xid, held.xid = backend_xid,
        xact_start, pid, usename::text, application_name, datname::text, state,
        case when datname = current_database() then query end, query_start, null::text
    from pg_stat_activity a,
        lateral (select case
            when datname <> current_database() or backend_xmin is null or age(backend_xid) >= age(backend_xmin) then backend_xid
            else backend_xmin
        end as xid) held
    where held.xid is not null and pid <> pg_backend_pid() and leader_pid is null and pid not in (select pid from vacuum)
    union all
    select 'slot', xmin, false, null, active_pid, null, null, null, null, null, null, slot_name::text
    from pg_replication_slots where xmin is not null
    union all
    select 'reader', feedback, false, null, null, null, null, null, null, null, null, name from sluice.aurora_readers()
    union all
    select 'prepared', transaction, true, prepared, null, owner::text, null, database::text, null, null, null, gid
    from pg_prepared_xacts
), placed as materialized (
    -- The full id is the one nearest to the next.
    select pin.*, next_xid - ((next_xid - xid::text::bigint + 2147483648) & 4294967295) + 2147483648 as position
    from pin, here
    order by position, writes desc nulls last, began
    limit 100
), holder as materialized (
    select p.*, case
        -- It may have begun long before it took its snapshot or its id, which it did after the last sample that it can see.
        when began is not null and kind <> 'standby' then greatest(interval '0', now() - greatest(
            began,
            case when state = 'active' and writes is not true and position >= oldest_running then query_start end,
            (select case when xmin::text::bigint = xid & 4294967295 then at end
             from sluice.samples where xid >= first_xid and xid < position order by xid desc limit 1)))
        -- Any new snapshot reaches back to an open writer, through no fault of its own.
        when writes is not true and position in (select position from placed where writes) then interval '0'
        else now() - (
            select at from sluice.samples
            where xid >= greatest(position, first_xid) and xid < next_xid and xmin::text::bigint = xid & 4294967295
            order by xid limit 1)
    end as age
    from placed p, here
)
