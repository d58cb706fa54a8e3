-- Says that dispatcher $1 knows of the cancels of the jobs $2, where it still has them.
with held as materialized (
    -- As in finish.sql, the primary key is the only way in, and rows are locked in its order.
    select job_id from sluice.queue
    where job_id = any ($2::bigint[]) and (owner = $1 and canceled and not cancel_heeded) is true
    order by job_id
    for update
)
update sluice.queue set cancel_heeded = true where job_id = any (array(select job_id from held))
