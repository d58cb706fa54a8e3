-- Claims due jobs for @owner. Each request is one key of one target, the most jobs to take from it, and which ranges
-- to take them from, best first. Range r is element r of @priorities, @first_dues, @first_jobs and @last_dues.
-- The nested loops run lazily, so no row is locked beyond a request's room.
with picked as materialized (
    select request.n, job.*
    from (
        -- In FROM, each of these would cost a store of its own.
        select generate_series(1, cardinality(@targets::text[]))::bigint as n, unnest(@targets) as target, unnest(@keys::text[]) as key,
            unnest(@first_ranges::int[]) as first_range, unnest(@last_ranges::int[]) as last_range, unnest(@rooms::int[]) as room
    ) request,
    lateral (
        select q.*
        from lateral (select generate_series(request.first_range, request.last_range) as r) ranges,
        lateral (
            select ctid, job_id, failures, body_size, due_at
            from sluice.queue
            where owner is null
              and target = request.target and key = request.key and priority = (@priorities::smallint[])[r]
              and (due_at, job_id) >= ((@first_dues::timestamptz[])[r], (@first_jobs::bigint[])[r])
              and due_at <= least((@last_dues::timestamptz[])[r], statement_timestamp())
            order by due_at, job_id
            limit request.room
            for update skip locked
        ) q
        limit request.room
    ) job
    where exists (
        select from sluice.dispatchers where id = @owner and expires_at > statement_timestamp() and first_claim <= @claim
    )
), stamped as (
    update sluice.queue
    set owner = @owner, claim = @claim, claimed_at = statement_timestamp()
    where ctid = any (array(select ctid from picked))
    returning job_id
)
-- A row that was changed after this statement began can be picked and not stamped. That is rare, so the search is seldom made.
select n, job_id, failures, body_size, due_at
from picked
where (select count(*) from stamped) = (select count(*) from picked) or job_id = any (array(select job_id from stamped))
