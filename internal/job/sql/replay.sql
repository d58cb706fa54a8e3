-- Puts those of the jobs $1 that ended in one of the states $2 back in the queue. Counts them; those that can't go back because
-- their target was deleted; those whose target has yet to be made; and those whose idempotency key, freed when they were canceled,
-- belongs to another job now. Retention takes the row of sluice.finished first too, so only one of us gets a job. $3 is the audit entry.
with ended as materialized (
    -- IS TRUE keeps the planner off the other indexes.
    select job_id, state, replaced_by from sluice.finished
    where job_id = any ($1) and (state = any ($2::text[])) is true order by job_id for update
), job as materialized (
    select id, target, idempotency_key,
        idempotency_key is not null and id in (select job_id from ended where state = 'canceled' and replaced_by is null) as needs_key,
        (select case
            when id <= last_orphan then 'orphan'
            -- A dispatcher would cancel it for good.
            when deleted and retired_at is null and name not like 'auto:%' then 'early'
         end from sluice.targets where name = target) as obstacle
    from sluice.jobs where id = any (array(select job_id from ended))
), keyed as (
    insert into sluice.idempotency_keys (job_id, target, key)
    select id, target, idempotency_key from job where needs_key and obstacle is null
    order by target, idempotency_key, id
    on conflict do nothing
    returning job_id
), gone as (
    delete from sluice.finished
    where job_id = any (array(select id from job where not needs_key and obstacle is null union all select job_id from keyed))
    returning *
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, status, interrupted, error, response, url, location, truncated)
    select job_id, started_at, duration_us, number, status, false, error, response, url, location, truncated
    from gone where started_at is not null
), back as (
    update sluice.jobs
    set retried_at = statement_timestamp(), ages_from = 'infinity',
        history = (select sluice.with_event(history, 'replay', state, statement_timestamp(), finished_at) from sluice.finished where job_id = id)
    where id = any (array(select job_id from gone))
    returning id, retried_at, priority, target, key,
        coalesce((select octet_length(e.body) from sluice.events e where e.id = event_id), octet_length(body)) as body_size
), queued as (
    insert into sluice.queue (job_id, due_at, body_size, priority, target, key)
    select id, retried_at, body_size, priority, target, key from back
    returning queue as job
)
select total.*, sluice.audit_jobs($3, replayed)
from (
    select (select count(*) from back) as replayed,
        count(*) filter (where obstacle = 'orphan') as orphans,
        count(*) filter (where obstacle = 'early') as early,
        count(*) filter (where needs_key and obstacle is null) - (select count(*) from keyed) as keyless
    from job
) total, sluice.announce(array(select queued.job from queued))
