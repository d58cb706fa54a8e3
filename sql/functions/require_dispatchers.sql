-- Shuts out the dispatchers that know fewer migrations than this, before something is stored that they would misread.
-- It returns false, and changes nothing, while such a dispatcher has a lease.
create or replace function sluice.require_dispatchers(migrations integer) returns boolean
language plpgsql as $$
begin
    if (select oldest_dispatcher from sluice.settings where only_row) >= migrations then
        return true;
    end if;
    -- sluice.admit_dispatcher locks this row too, so the next statement sees every lease that it has let in.
    perform from sluice.settings where only_row for no key update;
    if exists (select from sluice.live_dispatchers() where knows < migrations) then
        return false;
    end if;
    update sluice.settings set oldest_dispatcher = greatest(oldest_dispatcher, migrations) where only_row;
    return true;
end $$;
