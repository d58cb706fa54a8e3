-- Sets the alarms of a batch of target $1's waiting jobs, after the position $2..$5. Returns the last position, or no row when none are left.
with batch as materialized (
    select ctid, key, priority, due_at, job_id
    from sluice.queue
    where target = $1 and owner is null and (key, priority, due_at, job_id) > ($2, $3, $4, $5)
    order by key, priority, due_at, job_id
    limit 2000
), held as materialized (
    -- IS TRUE keeps the planner off the other indexes. An alarm that has gone off is dealt with anyway.
    select job_id from sluice.queue
    where ctid = any (array(select ctid from batch)) and (owner is null and coalesce(alarm, 'infinity') > statement_timestamp()) is true
    for update skip locked
)
select last.*, sluice.set_alarms(array(select job_id from held))
from (select key, priority, due_at, job_id from batch order by key desc, priority desc, due_at desc, job_id desc limit 1) last
