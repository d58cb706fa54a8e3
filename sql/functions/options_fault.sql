-- Why a job may not have these options, as a sentence that names the field, or null.
-- These are the rules that need no knowledge of the target. Each field is tested only if it
-- is given, because PL/pgSQL prepares an expression anew in every transaction.
create or replace function sluice.options_fault(
    url text, method text, headers jsonb, content_type text, delay interval, run_at timestamptz,
    priority bigint, key text, idempotency_key text, max_attempts bigint, parent text
) returns text
language plpgsql stable as $$
declare
    fault text;
begin
    if content_type !~ '^[\u0021-\u007e][\u0020-\u007e]*$' or length(content_type) > 255 then
        return 'content_type: must be 1 to 255 printable ASCII characters';
    end if;
    if num_nonnulls(url, method, headers, delay, run_at, priority, key, idempotency_key, max_attempts, parent) = 0 then
        return null;
    end if;
    if url is not null then
        fault := sluice.url_fault(url);
    end if;
    if headers is not null then
        fault := coalesce(fault, sluice.headers_fault(headers));
    end if;
    return coalesce(fault, case
        when upper(method collate "C") not in ('GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS') then
            format('method: %s is not one of GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS', sluice.quoted(method))
        when delay is not null and run_at is not null then 'delay, run_at: give one of them, not both'
        when delay < interval '0' then 'delay: must not be negative'
        when delay > interval '3653 days' then 'delay: must be at most 10 years'
        when run_at > statement_timestamp() + interval '3653 days' then 'run_at: must be at most 10 years ahead'
        when priority not between -100 and 100 then format('priority: %s is not between -100 and 100', priority)
        when octet_length(key) > 255 then 'key: is longer than 255 bytes'
        when idempotency_key = '' then 'idempotency_key: is empty; leave it out if the job has none'
        when octet_length(idempotency_key) > 255 then 'idempotency_key: is longer than 255 bytes'
        when max_attempts not between 1 and 10000 then format('max_attempts: %s is not between 1 and 10000', max_attempts)
        when parent !~ '^job_[0-9a-f]{48}$' then format('parent: %s is not a job id', sluice.quoted(parent))
    end);
end $$;
