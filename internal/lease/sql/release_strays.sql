-- Gives back what dispatcher $1 owns under claims from $2 on, but for the jobs $3
-- that it knows of under the claims $4. None of them was sent, so no attempt is recorded.
with stray as materialized (
    select job_id from sluice.queue
    where owner = $1 and claim >= $2 and (job_id, claim) not in (select * from unnest($3::bigint[], $4::bigint[]))
    order by job_id + 0 -- + 0 keeps the planner off the primary key
    for update
), back as (
    update sluice.queue set owner = null, claim = null, claimed_at = null
    where job_id = any (array(select job_id from stray))
    returning job_id, canceled, queue as job
)
select sluice.announce(array_agg(job)), sluice.end_jobs(array_agg(job_id) filter (where canceled), 'canceled') from back
