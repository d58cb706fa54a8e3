-- Makes plain tombstones of the deleted targets $1. The jobs that they have so far become orphans.
update sluice.targets
set settings = default, secret = default, old_secrets = default, paused = default, retired_at = null,
    clearings = clearings + 1, last_orphan = nextval('sluice.job_ids'), xid = pg_current_xact_id()
where name = any ($1::text[])
