-- The first unowned row of each range that has one; the parameters are as in claim.sql.
-- It takes no lock, so it also sees a row that another claimer holds now and may let go.
select r, head.due_at, head.job_id
from (
    select target, key, generate_series(first_range, last_range) as r
    from (
        select unnest(@targets::text[]) as target, unnest(@keys::text[]) as key,
            unnest(@first_ranges::int[]) as first_range, unnest(@last_ranges::int[]) as last_range
    ) requests
) request,
lateral (
    select due_at, job_id
    from sluice.queue
    where owner is null
      and target = request.target and key = request.key and priority = (@priorities::smallint[])[r]
      and (due_at, job_id) >= ((@first_dues::timestamptz[])[r], (@first_jobs::bigint[])[r])
      and due_at <= (@last_dues::timestamptz[])[r]
    order by due_at, job_id
    limit 1
) head
