-- Cancels a batch of target $1's waiting jobs with ids up to $2, starting after
-- the position $3..$6. Returns the last position, or no row when none are left.
with batch as materialized (
    select key, priority, due_at, job_id
    from sluice.queue
    where target = $1 and owner is null
      and (key, priority, due_at, job_id) > ($3, $4, $5, $6)
      and job_id + 0 <= $2 -- + 0 keeps the planner off the primary key
    order by key, priority, due_at, job_id
    limit 2000
    for update skip locked
)
select last.*, sluice.end_jobs(array(select job_id from batch), 'canceled')
from (select * from batch order by key desc, priority desc, due_at desc, job_id desc limit 1) last
