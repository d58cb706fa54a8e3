-- Takes the turn, unless the row has changed since version $1. Returns a transaction id above all that are in use.
update sluice.retention set version = version + 1, busy = true, taken_at = now()
where version = $1
returning pg_current_xact_id()
