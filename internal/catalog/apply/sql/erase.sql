-- Makes plain tombstones of $1, if they still wait since $2. It spares the targets $3, and those
-- that take the callbacks of one of them, or of a target that exists.
update sluice.targets
set settings = default, secret = default, old_secrets = default, paused = default, retired_at = null,
    last_orphan = nextval('sluice.job_ids'), xid = pg_current_xact_id()
where name = any ($1::text[]) and (deleted and retired_at = $2) is true
  and name <> all ($3::text[])
  and name <> all (array(
      select distinct settings ->> field
      from sluice.targets, unnest('{on_success, on_dead}'::text[]) field
      where name > '' and settings ->> field is not null and (not deleted or name = any ($3))))
