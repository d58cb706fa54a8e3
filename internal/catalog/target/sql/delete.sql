-- Deletes the targets $1. Their settings and last_orphan stay as they are, for jobs that come late.
update sluice.targets
set deleted = true, owner = null, retired_at = now(), xid = pg_current_xact_id()
where name = any ($1::text[])
