-- An API that knows 9 migrations writes max_body as it starts, even if its variable is unset.
-- This keeps the limit that a newer program has stored.
create or replace function sluice.keep_max_body() returns trigger
language plpgsql
set search_path = pg_catalog, pg_temp
as $$
begin
    new.max_body := coalesce(new.stated_max_body, new.max_body);
    return new;
end $$;

create or replace trigger keep_max_body before update on sluice.settings
for each row execute function sluice.keep_max_body();
