-- The values of the settings $1 that a new session in this database gets: by default, with an empty role, and for
-- each role that has its own. The server's value is null where this session's own setting hides it.
with given (name, role, value, rank) as (
    select split_part(setting, '=', 1), coalesce(rolname::text, ''), split_part(setting, '=', 2), case when setdatabase = 0 then 2 else 1 end
    from pg_db_role_setting
    left join pg_roles r on r.oid = setrole
    cross join unnest(setconfig) setting
    where setdatabase in (0, (select oid from pg_database where datname = current_database())) and rolcanlogin is not false
    union all
    select name, '', case when source not in ('user', 'database user', 'client', 'session') then current_setting(name) end, 3
    from pg_settings
)
select distinct on (name, role) name, role, value from given where name = any ($1::text[]) order by name, role, rank
