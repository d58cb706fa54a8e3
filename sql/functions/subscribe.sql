-- Keeps sluice.subscriptions in step with a target. One that is retiring hears of no more events, so that its jobs come to an end.
create or replace function sluice.subscribe() returns trigger
language plpgsql as $$
begin
    delete from sluice.subscriptions
    where tenant = coalesce(old.settings ->> 'tenant', '') and target = old.name
      and pattern = any (array(select jsonb_array_elements_text(old.settings -> 'topics')));
    if not new.deleted and new.retired_at is null then
        insert into sluice.subscriptions (tenant, pattern, target)
        select coalesce(new.settings ->> 'tenant', ''), jsonb_array_elements_text(new.settings -> 'topics'), new.name;
    end if;
    return null;
end $$;

create or replace trigger subscribe after update on sluice.targets
for each row when (
    (old.settings ? 'topics' or new.settings ? 'topics')
    and (old.settings <> new.settings or old.deleted <> new.deleted or old.retired_at is distinct from new.retired_at))
execute function sluice.subscribe();
