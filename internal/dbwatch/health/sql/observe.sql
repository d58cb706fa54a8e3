-- Follows holders.sql. observed is how things stand now, as a sample. $1 is the age below which the horizon has caught up.
, newest as materialized (
    select *, xmin::text::bigint = xid & 4294967295 as native from sluice.samples where slot <= now() order by slot desc limit 1
), horizon as materialized (
    select h.position, a.age,
        -- If it is not past the last sample, it can't have caught up since, however long ago that was.
        greatest(a.age, case when a.age >= $1::interval and h.position <= last.xid then last.horizon_held + (now() - last.at) end) as held
    from here
    left join newest last on last.native
    cross join lateral (select least(oldest_running, (select min(position) from holder)) as position) h
    cross join lateral (
        select greatest(
            interval '0',
            (select max(age) from holder),
            case when h.position <= last.horizon then last.horizon_age + (now() - last.at) end,
            now() - (
                select at from sluice.samples
                where xid >= greatest(h.position, first_xid) and xid < next_xid and xmin::text::bigint = xid & 4294967295
                order by xid limit 1)
        ) as age
    ) a
), lease (id) as (
    -- A skip scan, which passes none of a live lease's dead versions.
    (select id from sluice.dispatchers where expires_at > now() order by id desc limit 1)
    union all
    select (select d.id from sluice.dispatchers d where d.id < lease.id and expires_at > now() order by d.id desc limit 1)
    from lease where id is not null
), down as materialized (
    select target, (outage ->> 'since')::timestamptz as since
    from sluice.shares
    where (outage ->> 'since') is not null and (select not paused and not deleted from sluice.targets where name = target)
), depth as materialized (
    select * from sluice.queue_depth((select age < $1::interval from horizon))
), waiting as materialized (
    select now() - oldest_due as age, oldest_target collate "C" as target from depth where oldest_due is not null
    union all
    select at - oldest_due, oldest_target
    from (
        select distinct on (dispatcher) *, sluice.silent_at(p) from sluice.pulses p
        where at > now() - interval '45 seconds' and at <= now()
        order by dispatcher, at desc
    ) pulse
    where oldest_due is not null and silent_at >= now() and dispatcher in (select id from lease)
      and (select paused from sluice.targets where name = oldest_target) is not true
    order by age desc
    limit 1
), observed as materialized (
    select now() as at, horizon.position as horizon, horizon.age as horizon_age, horizon.held as horizon_held,
        coalesce(pg_sequence_last_value('sluice.job_ids'), 0) as job_ids,
        unfinished, backlog, paused,
        coalesce((select age from waiting), case when exact is not null then interval '0' end) as oldest_due_age,
        exact,
        (select max(age(datfrozenxid)) from pg_database) as transaction_id_age,
        (select count(id)::integer from lease) as dispatchers,
        (select count(*)::integer from down) as targets_down,
        (select target from waiting) as oldest_target,
        tables.*
    from horizon, depth, (
        select jsonb_object_agg(relname, pg_stat_get_dead_tuples(oid)) as dead_tuples,
            jsonb_strip_nulls(jsonb_object_agg(relname, sluice.table_size(oid))) as table_bytes
        from pg_class where relnamespace = 'sluice'::regnamespace and relkind = 'r'
    ) tables
)
