-- The jobs with the ids $1, newest first: each with its last $3 attempts, and its history and their responses if $2.
-- With $4, also what it waits for. One statement, so that a job's state and its attempts are from the same moment.
select
    j.id, sluice.job_ref(j.id, j.nonce, (select key from sluice.id_key where only_row)),
    j.target, sluice.job_state(f.state, q.owner, q.due_at), coalesce(q.canceled, false),
    j.url, j.method, j.headers, j.content_type, octet_length(coalesce(e.body, j.body)), j.priority, nullif(j.key, ''),
    j.idempotency_key, j.max_attempts, j.parent, nullif(j.on_success, ''), nullif(j.on_dead, ''), j.enqueued_by, coalesce(j.options, '{}'),
    j.run_at, j.retried_at, j.created_at, case when q.owner is null then q.due_at end, f.finished_at, case when $2 then j.history end,
    case when $4 and q.job_id is not null and q.owner is null then sluice.waiting_for(q.queue) end,
    case when q.owner < 0 then q.alarm end, f.replaced_by, case when f.state = 'dead' and f.started_at is null and f.error in ('expired', 'disabled') then f.error end,
    case when q.alarm is not null then sluice.expiry_of(j.id) when j.options is not null then
        sluice.expiry_of(j.options, coalesce(j.ages_from, j.run_at, j.created_at), null) end,
    sluice.public_event_id(e.id, e.nonce, (select key from sluice.id_key where only_row)), j.topic, j.tenant,
    (select coalesce(json_agg(json_build_object(
        'number', number, 'started_at', started_at, 'duration_ms', duration_us / 1000, 'status', status,
        'url', url, 'location', location, 'response_truncated', case when length(response) > shown then true else truncated end,
        'error', error, 'interrupted', interrupted, 'response_base64', case when $2 then encode(substring(response for shown), 'base64') end
     ) order by started_at), '[]')
     from (
        -- Only the last response is shown beyond 4 KiB, since there may be 10,000.
        select *, case when row_number() over (order by started_at desc) = 1 then 1 << 20 else 4096 end as shown
        from (select * from sluice.all_attempts where job_id = j.id order by started_at desc limit $3) latest
     ) a)
from sluice.jobs j
left join lateral (select *, queue from sluice.queue where job_id = j.id limit 1) q on true
left join lateral (select state, finished_at, started_at, error, replaced_by from sluice.finished where job_id = j.id limit 1) f on true
left join lateral (select id, nonce, body from sluice.events where id = j.event_id limit 1) e on true
where j.id = any ($1)
order by j.id desc
