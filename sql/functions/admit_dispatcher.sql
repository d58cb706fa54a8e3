-- Refuses a lease to a dispatcher that sluice.may_seal has shut out.
create or replace function sluice.admit_dispatcher() returns trigger
language plpgsql
set search_path = pg_catalog, pg_temp
as $$
begin
    if new.knows < (select oldest_dispatcher from sluice.settings where only_row for share) then
        raise using errcode = '55000', message = 'this dispatcher is too old for what the database holds, such as sealed secrets; upgrade it';
    end if;
    return new;
end $$;

create or replace trigger admit before insert on sluice.dispatchers
for each row execute function sluice.admit_dispatcher();
