-- Claims the newest due jobs that have not failed. Each request is its place in the claim, a lane,
-- the most jobs to take, and a range of the lane, of which only the end is read.
with newest as materialized (
    select request.n, job.*
    from unnest(@places::bigint[], @targets::text[], @keys::text[], @priorities::smallint[], @rooms::int[],
            @first_dues::timestamptz[], @first_jobs::bigint[], @last_dues::timestamptz[])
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
      and exists (select from sluice.dispatchers where id = @owner and expires_at > statement_timestamp() and first_claim <= @claim)
    for update skip locked
)
update sluice.queue q
set owner = @owner, claim = @claim, claimed_at = statement_timestamp()
where ctid = any (array(select ctid from picked))
returning (select min(n) from newest where job_id = q.job_id), job_id, failures, body_size, due_at
