-- Amazon Aurora's readers hold vacuum back as standbys do, but PostgreSQL's own views don't list them. Elsewhere this has no rows.
create or replace function sluice.aurora_readers() returns table (name text, feedback xid)
language plpgsql
rows 1
set search_path = pg_catalog, pg_temp
as $$
begin
    if to_regprocedure('aurora_replica_status()') is null then
        return;
    end if;
    begin
        -- A reader with no snapshot reports 0.
        return query select r.server_id::text, r.feedback_xmin::text::xid from aurora_replica_status() r
        where r.session_id <> 'MASTER_SESSION_ID' and r.feedback_xmin::text::bigint > 2;
    exception when others then
        -- The other checks must go on. The horizon's still notices a vacuum that removes nothing.
        return;
    end;
end $$;
