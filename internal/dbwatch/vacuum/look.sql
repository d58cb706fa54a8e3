-- The oldest transaction id that vacuum must respect in this database, and the time. With $1, also the tables
-- that this role may vacuum, that need it, and that nobody has vacuumed by hand since then, the smallest first.
select (
    select xid::text from (
        -- This statement's own snapshot reaches back to any writer, in any database, and to prepared transactions.
        select backend_xmin from pg_stat_activity
        where (datname = current_database() or datid is null) and pid not in (select pid from pg_stat_progress_vacuum)
        union all
        select xmin from pg_replication_slots
    ) pin (xid)
    order by age(xid) desc nulls last
    limit 1
), now(), case when $1::timestamptz is not null then array(
    select format('sluice.%I', relname)
    from pg_class
    where relnamespace = 'sluice'::regnamespace and relkind = 'r'
      and pg_stat_get_dead_tuples(oid) > 500 + pg_stat_get_live_tuples(oid) / 20
      and (pg_stat_get_last_vacuum_time(oid) > $1) is not true
      -- A history of over 1 GiB is left to autovacuum, which spreads its reads out.
      and (relpages < 131072 or relname in ('queue', 'arrivals'))
      and (pg_has_role(relowner, 'usage')
          or case when current_setting('server_version_num')::int >= 170000 then has_table_privilege(oid, 'maintain') end)
    order by relpages
) end
