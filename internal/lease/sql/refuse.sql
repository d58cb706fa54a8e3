-- Makes dead those of the jobs $2 that $3 owns, if their target $1 is disabled.
-- A resume waits for the target's lock, so a replay that follows it finds every such job.
with target as materialized (
    select from sluice.targets where name = $1 and disabled is not null for share
), held as materialized (
    -- IS TRUE keeps the planner off the index of owners.
    select job_id from sluice.queue
    where exists (select from target) and job_id = any ($2) and (owner = $3 and not canceled) is true
    order by job_id
    for update
)
select sluice.end_jobs(array_agg(job_id), 'dead', 'disabled') from held
