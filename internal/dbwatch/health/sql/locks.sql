-- The locks on Sluice's tables that keep autovacuum out, oldest first.
with lock as materialized (select * from pg_locks where granted)
select relname::text as "table", l.mode,
    a.pid is not null and (a.usesysid is null or coalesce(a.leader_pid, a.pid) in (
        select pid from pg_stat_progress_vacuum union all select pid from pg_stat_progress_analyze)) as vacuum,
    case when l.pid is null then 'prepared' else 'session' end as kind,
    now() - coalesce(a.xact_start, p.prepared) as age, coalesce(l.pid, 0) as pid,
    coalesce(a.usename, p.owner, '')::text as role, coalesce(a.application_name, '') as application,
    current_database()::text as database, coalesce(a.state, '') as state, coalesce(a.query, '') as query, coalesce(p.gid, '') as name
from lock l
join pg_class c on c.oid = l.relation and relkind = 'r'
join pg_namespace n on n.oid = relnamespace and nspname = 'sluice'
left join pg_stat_activity a on a.pid = l.pid
left join pg_prepared_xacts p on l.pid is null
    and p.transaction in (select transactionid from lock where virtualtransaction = l.virtualtransaction)
where l.database = (select oid from pg_database where datname = current_database())
  and l.mode in ('ShareUpdateExclusiveLock', 'ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
order by age desc, relname
