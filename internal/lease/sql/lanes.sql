-- The first and last due time of the next $4 lanes that have unowned rows, after lane $1..$3: a skip scan of the claim index.
-- It goes backwards, so that a key's higher priorities are found first.
with recursive lane (target, key, priority, last_due) as (
    select $1::text collate "C", $2::text collate "C", $3::smallint, null::timestamptz
    union all
    select next.*
    from lane, lateral (
        select target, key, priority, due_at
        from sluice.queue
        where owner is null and (target, key, priority) < (lane.target, lane.key, lane.priority)
        order by target desc, key desc, priority desc, due_at desc
        limit 1
    ) next
)
select lane.*, (
    select due_at
    from sluice.queue
    where owner is null and target = lane.target and key = lane.key and priority = lane.priority
    order by due_at
    limit 1
)
from lane
offset 1 limit $4
