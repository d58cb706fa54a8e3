-- The first unowned row of each range that has one; the parameters are as in claim.sql.
-- It takes no lock, so it also sees a row that another claimer holds now and may let go.
select r, head.due_at, head.job_id
from unnest($1::text[], $2::text[], $3::int[], $4::int[]) request (target, key, first_range, last_range),
generate_series(request.first_range, request.last_range) r,
lateral (
    select due_at, job_id
    from sluice.queue
    where owner is null
      and target = request.target and key = request.key and priority = ($5::smallint[])[r]
      and (due_at, job_id) >= (($6::timestamptz[])[r], ($7::bigint[])[r])
      and due_at <= ($8::timestamptz[])[r]
    order by due_at, job_id
    limit 1
) head
