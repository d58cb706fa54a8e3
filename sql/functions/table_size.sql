-- A table's bytes with its indexes and TOAST, or null if it is locked.
create or replace function sluice.table_size(relation oid) returns bigint
language plpgsql
set search_path = pg_catalog, pg_temp
set lock_timeout = '10ms'
as $$
begin
    return pg_total_relation_size(relation);
exception when lock_not_available then
    return null;
end $$;
