-- Whether secrets may be stored sealed. The first is not, while a dispatcher runs that has no key or is too old to open it.
-- From then on all are, and dispatchers that know fewer than 11 migrations are shut out.
create or replace function sluice.may_seal() returns boolean
language plpgsql as $$
begin
    if (select oldest_dispatcher from sluice.settings where only_row) >= 11 then
        return true;
    end if;
    -- sluice.admit_dispatcher locks this row too, so the next statement sees every lease that it has let in.
    perform from sluice.settings where only_row for no key update;
    if exists (select from sluice.live_dispatchers() where key_ids = '{}') then
        return false;
    end if;
    update sluice.settings set oldest_dispatcher = greatest(oldest_dispatcher, 11) where only_row;
    return true;
end $$;
