-- A role whose defaults are as far from PostgreSQL's as a real installation's may be.
create role ordinary login password 'ordinary';
alter role ordinary set search_path = hostile, public, pg_catalog;
alter role ordinary set default_transaction_isolation = serializable;
alter role ordinary set synchronous_commit = off;
alter role ordinary set timezone = 'Pacific/Chatham';
alter role ordinary set datestyle = 'SQL, DMY';
alter role ordinary set intervalstyle = sql_standard;
alter role ordinary set bytea_output = escape;

-- The first schema on its path has a useless double of all that it can have one of. So a statement
-- that takes any name from the path fails.
create schema hostile;
grant usage on schema hostile to public;
set check_function_bodies = off;

do $$
declare
    statement text;
begin
    for statement in
        with functions as (
            select oid, proname from pg_proc
            where pronamespace = 'pg_catalog'::regnamespace and not exists (
                -- PL/pgSQL takes no other pseudo-types than the polymorphic ones.
                select from pg_type where oid = any (proargtypes) and typtype = 'p' and typname not like 'any_%')
        ), doubles (step, statement) as (
            select 1, format('create function hostile.%I(%s) returns boolean language plpgsql as %L',
                proname, oidvectortypes(proargtypes), 'begin raise ''a function of the schema hostile ran''; end')
            from functions join pg_proc using (oid, proname)
            union all
            select 2, format('create operator hostile.%s (function = hostile.%I, leftarg = %s, rightarg = %s)',
                oprname, proname, oprleft::regtype, oprright::regtype)
            from pg_operator join functions f on f.oid = oprcode
            where oprkind = 'b'
            union all
            select 3, format('create type hostile.%I as enum ()', typname)
            from pg_type where typnamespace = 'pg_catalog'::regnamespace and typtype = 'b' and typarray <> 0
            union all
            select 4, format('create view hostile.%I as select', relname)
            from pg_class where relnamespace = 'pg_catalog'::regnamespace and relkind in ('r', 'v')
            union all
            select 4, format('create view hostile.%I as select', name)
            from unnest('{migrations, settings, targets, jobs, queue, arrivals, attempts, finished, dispatchers, shares}'::text[]) name
        )
        select d.statement from doubles d order by step
    loop
        execute statement;
    end loop;
end $$;
