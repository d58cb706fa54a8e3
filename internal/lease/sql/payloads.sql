select id, nonce, (select key from sluice.id_key where only_row), coalesce(content_type, ''), body, coalesce(retried_at, run_at, created_at),
    max_attempts, url, method, headers, traceparent, on_success, on_dead, options
from sluice.jobs
where id = any ($1)
