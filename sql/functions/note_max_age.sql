-- Has the dispatchers go through a target's jobs when its max_age is set or changed. Alarms that are too early need nothing.
create or replace function sluice.note_max_age() returns trigger
language plpgsql as $$
begin
    new.needs_alarms := true;
    return new;
end $$;

create or replace trigger note_max_age before update on sluice.targets
for each row when (new.settings ? 'max_age' and new.settings -> 'max_age' is distinct from old.settings -> 'max_age')
execute function sluice.note_max_age();
