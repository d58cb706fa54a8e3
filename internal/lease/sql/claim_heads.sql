-- A claim for ordered keys, which have no unfinished job below @lows.
-- Returns each key's head, its lowest unfinished job, and takes that if it is free and was due at @polled.
--
-- @polled is when the last poll began. A job that committed before the head was enqueued
-- has been seen by that poll, and so is not below @lows.
with head as materialized (
    -- A job that was meant for a deleted target of the same name is taken at once, to be canceled.
    select request.n, job.*, due_at <= @polled or job_id <= (select last_orphan from sluice.targets where name = request.target) as due
    from unnest(@targets::text[], @keys::text[], @lows::bigint[]) with ordinality request (target, key, low, n),
    lateral (
        select ctid, job_id, due_at, failures, body_size
        from sluice.queue
        where target = request.target and key = request.key and key <> '' and job_id + 0 >= request.low
        order by job_id + 0
        limit 1
    ) job
), picked as materialized (
    -- IS TRUE keeps the planner off the claim index.
    select ctid from sluice.queue
    where ctid = any (array(select ctid from head where due)) and (owner is null) is true
      and exists (select from sluice.dispatchers where id = @owner and expires_at > statement_timestamp() and first_claim <= @claim)
    for update skip locked
), stamped as (
    update sluice.queue
    set owner = @owner, claim = @claim, claimed_at = statement_timestamp()
    where ctid = any (array(select ctid from picked))
    returning job_id
)
select n, job_id, failures, body_size, due_at, job_id in (select job_id from stamped) from head
