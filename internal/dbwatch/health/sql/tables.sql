-- What the catalogs and the statistics say of Sluice's tables. It locks none of them.
select relname::text as name,
    -- A reset of the statistics leaves reltuples.
    greatest(pg_stat_get_live_tuples(c.oid), reltuples)::bigint as live,
    coalesce(own.enabled, true) as autovacuum,
    (coalesce(own.threshold, current_setting('autovacuum_vacuum_threshold')::float8)
        + coalesce(own.factor, current_setting('autovacuum_vacuum_scale_factor')::float8) * greatest(reltuples, 0))::bigint as threshold,
    now() - greatest(pg_stat_get_last_vacuum_time(c.oid), pg_stat_get_last_autovacuum_time(c.oid)) as vacuumed
from pg_class c
join pg_namespace n on n.oid = relnamespace and nspname = 'sluice'
cross join lateral (
    select (min(option_value) filter (where option_name = 'autovacuum_enabled'))::boolean as enabled,
        (min(option_value) filter (where option_name = 'autovacuum_vacuum_threshold'))::float8 as threshold,
        (min(option_value) filter (where option_name = 'autovacuum_vacuum_scale_factor'))::float8 as factor
    from pg_options_to_table(reloptions)
) own
where relkind = 'r'
order by relname
