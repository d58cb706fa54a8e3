-- Claim $2 of dispatcher $1. Each request, $3..$7, is one key of one target, the most
-- jobs to take from it, and which of the ranges $8..$11 to take them from, best first.
-- The nested loops run lazily, so no row is locked beyond a request's room.
with picked as materialized (
    select request.n, job.*
    from unnest($3::text[], $4::text[], $5::int[], $6::int[], $7::int[])
        with ordinality request (target, key, first_range, last_range, room, n),
    lateral (
        select q.*
        from generate_series(request.first_range, request.last_range) r,
        lateral (
            select ctid, job_id, failures, body_size, due_at
            from sluice.queue
            where owner is null
              and target = request.target and key = request.key and priority = ($8::smallint[])[r]
              and (due_at, job_id) >= (($9::timestamptz[])[r], ($10::bigint[])[r])
              and due_at <= least(($11::timestamptz[])[r], statement_timestamp())
            order by due_at, job_id
            limit request.room
            for update skip locked
        ) q
        limit request.room
    ) job
    where exists (
        select from sluice.dispatchers where id = $1 and expires_at > statement_timestamp() and first_claim <= $2
    )
), stamped as (
    update sluice.queue
    set owner = $1, claim = $2, claimed_at = statement_timestamp()
    where ctid = any (array(select ctid from picked))
    returning job_id
)
-- IS TRUE makes this a hashed look-up. As a join, it could be planned as a nested loop.
select n, job_id, failures, body_size, due_at from picked where (job_id in (select job_id from stamped)) is true
