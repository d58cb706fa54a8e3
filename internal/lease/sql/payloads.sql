select id, sluice.job_ref(id, nonce, (select key from sluice.id_key where only_row)),
    coalesce(max_attempts, 0), coalesce(url, ''), coalesce(method, ''), headers,
    coalesce(traceparent, ''), coalesce(content_type, ''), body, coalesce(retried_at, run_at, created_at),
    on_success, on_dead, options
from sluice.jobs
where id = any ($1)
