select id, state, duplicate, coalesce(new_target, ''), next_attempt_at
from sluice.store_jobs(
    targets => $1, urls => $2, methods => $3, header_sets => $4, content_types => $5, bodies => $6,
    delays => $7, run_ats => $8, priorities => $9, keys => $10, idempotency_keys => $11,
    attempt_limits => $12, parents => $13, traceparents => $14, on_successes => $15, on_deads => $16,
    option_sets => $17)
