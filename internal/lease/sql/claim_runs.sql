-- As claim_heads.sql, for ordered keys whose jobs go in batches. It takes a key's head and the jobs that follow it,
-- up to the request's room, and stops before the first that it can't take. Each must have been due at @polled.
-- Returns the jobs in order, and the head of a key that gives none.
with run as materialized (
    select request.n, job.*, row_number() over place as place,
        bool_and(owner is null and (due_at <= @polled or job_id <= target.last_orphan) is true) over place as free
    from unnest(@targets::text[], @keys::text[], @lows::bigint[], @rooms::int[]) with ordinality request (target, key, low, room, n),
    lateral (select (select last_orphan from sluice.targets where name = request.target) offset 0) target (last_orphan),
    lateral (
        select ctid, job_id, due_at, failures, body_size, owner
        from sluice.queue
        where target = request.target and key = request.key and key <> '' and job_id + 0 >= request.low
        order by job_id + 0
        limit request.room
    ) job
    window place as (partition by n order by job_id)
), locked as materialized (
    -- IS TRUE keeps the planner off the claim index.
    select job_id from sluice.queue
    where ctid = any (array(select ctid from run where free)) and (owner is null) is true
      and exists (select from sluice.dispatchers where id = @owner and expires_at > statement_timestamp() and first_claim <= @claim)
    for update skip locked
), picked as materialized (
    select *, bool_and(job_id in (select job_id from locked)) over (partition by n order by job_id) as taken from run
), stamped as (
    update sluice.queue
    set owner = @owner, claim = @claim, claimed_at = statement_timestamp()
    where ctid = any (array(select ctid from picked where taken))
)
select n, job_id, failures, body_size, due_at, taken from picked where taken or place = 1 order by n, job_id
