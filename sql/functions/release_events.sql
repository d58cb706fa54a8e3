-- Deletes those of the events that have no job left. Call it after deleting jobs. A null among the ids is passed over.
create or replace function sluice.release_events(event_ids bigint[]) returns void
language plpgsql as $$
begin
    if cardinality(array_remove(event_ids, null)) = 0 then
        return;
    end if;
    -- Of two transactions that delete an event's last jobs, the later one then sees what the other did.
    perform from sluice.events where id = any (event_ids) order by id for update;
    delete from sluice.events e
    where id = any (event_ids) and (select true from sluice.jobs where event_id = e.id and event_id > 0 limit 1) is null;
end $$;
