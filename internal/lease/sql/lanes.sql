-- The first and last unowned row of the next $4 lanes after lane $1..$3: a skip scan of the claim index.
with recursive lane (target, key, priority, due_at, job_id) as (
    select $1::text collate "C", $2::text collate "C", $3::smallint, null::timestamptz, null::bigint
    union all
    select next.*
    from lane, lateral (
        select target, key, priority, due_at, job_id
        from sluice.queue
        where owner is null and (target, key, priority) > (lane.target, lane.key, lane.priority)
        order by target, key, priority, due_at, job_id
        limit 1
    ) next
)
select lane.*, (
    select due_at
    from sluice.queue
    where owner is null and target = lane.target and key = lane.key and priority = lane.priority
    order by due_at desc
    limit 1
)
from lane
offset 1 limit $4
