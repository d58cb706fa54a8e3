-- Claim $2 of dispatcher $1 takes the newest due jobs that have not failed. Each request, $3..$10, is
-- its number, a lane, the most jobs to take, and a range of the lane, of which only the end is read.
with newest as materialized (
    select request.n, job.*
    from unnest($3::bigint[], $4::text[], $5::text[], $6::smallint[], $7::int[], $8::timestamptz[], $9::bigint[], $10::timestamptz[])
        request (n, target, key, priority, room, first_due, first_job, last_due),
    lateral (
        select ctid, job_id from (
            select ctid, job_id, failures from sluice.queue
            where owner is null and target = request.target and key = request.key and priority = request.priority
              and (due_at, job_id) >= (request.first_due, request.first_job) and due_at <= least(request.last_due, statement_timestamp())
            order by due_at desc, job_id desc
            limit 100
        ) tail
        where failures = 0
        limit request.room
    ) job
), picked as materialized (
    -- IS TRUE keeps the planner off the claim index.
    select ctid from sluice.queue
    where ctid = any (array(select ctid from newest)) and (owner is null) is true
      and exists (select from sluice.dispatchers where id = $1 and expires_at > statement_timestamp() and first_claim <= $2)
    for update skip locked
)
update sluice.queue q
set owner = $1, claim = $2, claimed_at = statement_timestamp()
where ctid = any (array(select ctid from picked))
returning (select min(n) from newest where job_id = q.job_id), job_id, failures, body_size, due_at
