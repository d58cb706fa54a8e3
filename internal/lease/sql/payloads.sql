select id, nonce, (select key from sluice.id_key where only_row), coalesce(content_type, ''),
    case when event_id is null then body else (select e.body from sluice.events e where e.id = event_id) end,
    greatest(coalesce(retried_at, run_at, created_at), nullif(ages_from, 'infinity')),
    max_attempts, url, method, headers, traceparent, tracestate, on_success, on_dead, options,
    nullif(coalesce(ages_from, run_at, created_at), 'infinity'),
    case when options ? 'sealed_headers' then coalesce((
        select jsonb_build_object('schedule', h.schedule, 'sealed', h.sealed) from sluice.sealed_headers h
        where h.id = (options ->> 'sealed_headers')::bigint), '{}')
    end,
    topic, tenant, case when event_id is not null or tenant is not null then
        tenant is distinct from (select settings ->> 'tenant' from sluice.targets where name = target)
    end
from sluice.jobs
where id = any ($1)
