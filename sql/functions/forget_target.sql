-- Clears a deleted target's spelling and all that is left of its secrets and its figures, also when a program that lacks these columns deletes it.
create or replace function sluice.forget_target() returns trigger
language plpgsql as $$
begin
    new.spelling := null;
    new.url_login := false;
    new.spent_secrets := null;
    new.sealed := null;
    new.disabled := null;
    delete from sluice.target_tallies where target = new.name;
    return new;
end $$;

create or replace trigger forget before update on sluice.targets
for each row when (new.deleted and new.retired_at is null) execute function sluice.forget_target();
