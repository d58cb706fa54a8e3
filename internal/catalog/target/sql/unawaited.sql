-- Follows erase.sql, and narrows it to the tombstones that still wait since $2. It spares the targets $3,
-- and those that take the callbacks of one of them, or of a target that exists.
  and (deleted and retired_at = $2) is true
  and name <> all ($3::text[])
  and name <> all (array(
      select distinct settings ->> field
      from sluice.targets, unnest('{on_success, on_dead, on_disable}'::text[]) field
      where name > '' and settings ->> field is not null and (not deleted or name = any ($3))))
