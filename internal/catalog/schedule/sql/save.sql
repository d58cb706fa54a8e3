-- Writes schedule $1 only if it differs. The columns that are not compared follow from shown.
update sluice.schedules
set xid = pg_current_xact_id(), cron = $2, timezone = $3, shown = $4, headers = $5,
    target = $6, url = $7, method = $8, content_type = $9, body = $10, delay = $11,
    priority = $12, key = $13, max_attempts = $14, parent = $15, on_success = $16, on_dead = $17, options = $18
where name = $1 and (cron, timezone, shown, headers) is distinct from ($2, $3, $4, $5)
