-- Makes the callbacks of jobs that have just succeeded or died, for sluice.finish_jobs.
-- Job i is element i of every array. The last four describe its last attempt, and may be null.
create or replace function sluice.call_back(
    job_ids bigint[], states text[], attempts integer[],
    statuses smallint[], errors text[], responses bytea[], truncations boolean[]
) returns void
language plpgsql as $$
declare
    queued_jobs sluice.queue[];
    orphans     bigint[];
begin
    with ended as (
        select unnest(job_ids) as job_id, unnest(states) as state, unnest(attempts) as attempts, unnest(statuses) as status,
            unnest(errors) as error, unnest(responses) as response, unnest(truncations) as truncated
    ), called as materialized (
        select nextval('sluice.job_ids') as id, clock_timestamp() as created_at, callback.name as target, job.key, job.ref as parent,
            job.traceparent, job.tracestate, convert_to(row_to_json(report)::text, 'UTF8') as body,
            -- The job meant a target that has been deleted. A new one of that name may be somebody else's.
            (ended.job_id <= (select t.last_orphan from sluice.targets t where t.name = callback.name)) is true as orphan
        from ended, lateral (
            select sluice.job_ref(j.id, j.nonce, (select k.key from sluice.id_key k where k.only_row)) as ref,
                j.target, j.key, j.idempotency_key, j.traceparent, j.tracestate,
                case ended.state when 'succeeded' then j.on_success else j.on_dead end as own
            from sluice.jobs j
            where j.id = ended.job_id
            limit 1
        ) job, lateral (
            select coalesce(job.own, (
                select t.settings ->> case ended.state when 'succeeded' then 'on_success' else 'on_dead' end
                from sluice.targets t where t.name = job.target and t.last_orphan < ended.job_id)) as name
            offset 0
        ) callback, lateral (
            select job.ref as id, job.target, nullif(job.key, '') as key, job.idempotency_key,
                ended.state, ended.attempts, ended.status, ended.error,
                replace(encode(coalesce(substring(ended.response for 512 << 10), ''), 'base64'), chr(10), '') as response_base64,
                (ended.truncated or length(ended.response) > 512 << 10) is true as response_truncated
        ) report
        where callback.name <> ''
    ), stored as (
        -- on_success and on_dead are empty, so a callback has none of its own.
        insert into sluice.jobs (id, created_at, nonce, priority, target, key, parent, on_success, on_dead,
            traceparent, tracestate, content_type, body, tenant)
        select id, created_at, sluice.new_nonce(), 0, target, key, parent, '', '', traceparent, tracestate, 'application/json', body,
            (select t.settings ->> 'tenant' from sluice.targets t where t.name = called.target)
        from called
    ), queued as (
        insert into sluice.queue (job_id, due_at, body_size, priority, target, key, alarm)
        select id, created_at, octet_length(body), 0, target, key,
            created_at + (select sluice.duration(t.settings ->> 'max_age') from sluice.targets t where t.name = called.target)
        from called where not orphan
        returning queue as job
    )
    select array(select job from queued), array(select id from called where orphan) into queued_jobs, orphans;

    perform sluice.announce(queued_jobs);
    if orphans <> '{}' then
        perform sluice.finish_jobs(orphans, array_fill('canceled'::text, array[cardinality(orphans)]));
    end if;
end $$;
