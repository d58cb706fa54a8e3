-- Writes target $1 whole. $10 can end a retirement, but not begin one.
update sluice.targets
set settings = $2, secret = $3, old_secrets = coalesce($4::jsonb, '[]'), paused = $5, deleted = $6, last_orphan = $7, clearings = $8,
    owner = nullif($9, ''), retired_at = case when $10 then retired_at end, spelling = nullif($11, ''), url_login = $12,
    spent_secrets = $13, xid = pg_current_xact_id()
where name = $1
