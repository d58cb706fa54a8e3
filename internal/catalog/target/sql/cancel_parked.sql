-- Cancels target $1's jobs with ids up to $2 that are being finished later, and tells its leader that their slots are free.
with held as materialized (
    select job_id, claim, target, key from sluice.queue
    where target = $1 and owner < 0 and job_id + 0 <= $2 -- + 0 keeps the planner off the primary key
    order by job_id + 0
    for update
), told as (
    insert into sluice.marks (kind, job_id, claim, target, key, until)
    select 'settled', job_id, claim, target, key, now() + interval '1 minute' from held
)
select sluice.end_jobs(array_agg(job_id), 'canceled') from held
