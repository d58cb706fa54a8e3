-- Makes those of the jobs $1 that are waiting due now, and counts them, also in the audit entry $2. One that is due already keeps its place.
with waiting as materialized (
    -- IS TRUE keeps the planner off the claim index.
    select job_id, due_at from sluice.queue where job_id = any ($1) and (owner is null) is true order by job_id for update
), moved as (
    update sluice.queue set due_at = statement_timestamp(),
        -- Its expiry may count from now on. The dispatcher that hears the alarm works that out.
        alarm = case when alarm is not null then least(alarm, statement_timestamp()) end
    where job_id = any (array(select job_id from waiting where due_at > statement_timestamp()))
    returning job_id, queue as job
), stamped as (
    update sluice.jobs
    set retried_at = statement_timestamp(), history = sluice.with_event(history, 'retry', 'scheduled', statement_timestamp(), null),
        ages_from = case when ages_from = 'infinity' then ages_from else least(coalesce(ages_from, run_at, created_at), statement_timestamp()) end
    where id = any (array(select job_id from moved))
)
select jobs, sluice.audit_jobs($2, jobs) from (select count(*) as jobs from waiting) total, sluice.announce(array(select job from moved))
