-- Claims due jobs for @owner. Each request is one key of one target, the most jobs to take from it, and which ranges
-- to take them from, best first. Range r is element r of @priorities, @first_dues, @first_jobs and @last_dues.
-- The nested loops run lazily, so no row is locked beyond a request's room.
with picked as materialized (
    select request.n, job.*
    from unnest(@targets::text[], @keys::text[], @first_ranges::int[], @last_ranges::int[], @rooms::int[])
        with ordinality request (target, key, first_range, last_range, room, n),
    lateral (
        select q.*
        from generate_series(request.first_range, request.last_range) r,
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
-- IS TRUE makes this a hashed look-up. As a join, it could be planned as a nested loop.
select n, job_id, failures, body_size, due_at from picked where (job_id in (select job_id from stamped)) is true
