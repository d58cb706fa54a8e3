-- The job with id $1 and nonce $2. One statement, so that its state and its
-- attempts are from the same moment.
select
    j.target, sluice.job_state(f.state, q.owner, q.due_at),
    j.url, j.method, j.headers, j.content_type, octet_length(j.body), j.priority, nullif(j.key, ''),
    j.idempotency_key, j.max_attempts, j.parent, j.run_at, j.created_at,
    case when q.owner is null then q.due_at end, f.finished_at,
    (select coalesce(json_agg(json_build_object(
        'number', number, 'started_at', started_at, 'duration_ms', duration_us / 1000, 'status', status,
        'error', error, 'interrupted', interrupted, 'response_base64', encode(response, 'base64')
     ) order by started_at), '[]') from sluice.attempts where job_id = $1)
from sluice.jobs j
left join (select * from sluice.queue where job_id = $1) q on true
left join (select * from sluice.finished where job_id = $1) f on true
where j.id = $1 and j.nonce = $2
