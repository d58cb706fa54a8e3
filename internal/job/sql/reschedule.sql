-- Makes job $1 due after $2 or at $3, if it waits and would not have expired by then. Says whether it waits, and when it would expire.
-- $4 is the audit entry. For a job that has not been tried, expires_in and max_age count from the new time.
with waiting as materialized (
    -- IS TRUE keeps the planner off the claim index.
    select job_id, due_at as was_due, greatest(statement_timestamp(), statement_timestamp() + $2::interval, $3::timestamptz) as due_at,
        not exists (select from sluice.attempts where job_id = $1) as untried
    from sluice.queue where job_id = $1 and (owner is null) is true
    for update
), plan as materialized (
    select waiting.*, j.ages_from, sluice.expiry_of(j.options, j.ages_from, (select settings ->> 'max_age' from sluice.targets where name = j.target)) as expiry
    from waiting, lateral (
        select options, target,
            case when untried and ages_from is distinct from 'infinity' then waiting.due_at else coalesce(ages_from, run_at, created_at) end as ages_from
        from sluice.jobs where id = $1 limit 1
    ) j
), moved as (
    -- An alarm that has gone off may be for a debounce.
    update sluice.queue
    set due_at = (select due_at from plan), debounce_since = case when debounce_key is not null then statement_timestamp() end,
        alarm = case when alarm <= statement_timestamp() then alarm else (select expiry from plan) end
    where job_id = $1 and exists (select from plan where (expiry <= due_at) is not true)
    returning queue as job
), noted as (
    update sluice.jobs
    set (ages_from, history) = (
        select plan.ages_from, sluice.with_event(history, 'reschedule', sluice.job_state(null, null, was_due), due_at, null) from plan)
    where id = $1 and exists (select from moved)
)
select exists (select from waiting), (select expiry from plan where expiry <= due_at),
    sluice.announce(array(select job from moved)), sluice.audit_jobs($4, (select count(*) from moved))
