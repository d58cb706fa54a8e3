-- Writes budget $1 only if it differs. An empty $6 leaves its owner.
update sluice.budgets
set revision = default, match = $2, max_concurrent = $3, max_duration = $4, mode = $5, owner = coalesce(nullif($6::text, ''), owner)
where name = $1
  and (match, max_concurrent, max_duration, mode, owner) is distinct from ($2, $3, $4, $5, coalesce(nullif($6::text, ''), owner))
