select current_database()::text as database, current_user::text as role,
    current_setting('server_version_num')::integer / 10000 as version,
    pg_is_in_recovery() as standby,
    current_setting('transaction_read_only')::boolean as read_only,
    now() - pg_postmaster_start_time() as uptime,
    pg_has_role('pg_read_all_stats', 'usage') as sees_all,
    current_setting('autovacuum')::boolean as autovacuum,
    current_setting('track_counts')::boolean as track_counts,
    (select setting::integer * interval '1 second' from pg_settings where name = 'autovacuum_naptime') as naptime,
    current_setting('autovacuum_max_workers')::integer as max_workers,
    -- backend_type may be hidden. Only these workers have a database and no role.
    (select count(*) from pg_stat_activity where datid is not null and usesysid is null) as workers,
    current_setting('autovacuum_freeze_max_age')::bigint as freeze_max_age,
    (select datname::text from pg_database order by age(datfrozenxid) desc, datallowconn desc limit 1) as oldest_database
