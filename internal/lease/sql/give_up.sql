-- Looks at a batch of target $1's waiting jobs, after the position $4..$7, and makes dead those that have
-- waited through $2 of its outage, with the error $3. Returns the last position, or no row when none are left.
with batch as materialized (
    select ctid, key, priority, due_at, job_id
    from sluice.queue
    where target = $1 and owner is null and (key, priority, due_at, job_id) > ($4, $5, $6, $7)
      and (select (outage ->> 'since')::timestamptz from sluice.shares where target = $1 order by version desc limit 1)
          <= now() - $2::interval
    order by key, priority, due_at, job_id
    limit 2000
), expired as materialized (
    -- IS TRUE keeps the planner off the claim index.
    select ctid from sluice.queue
    where (owner is null) is true and ctid = any (array(
        select ctid from batch
        where (select coalesce(run_at, created_at) from sluice.jobs where id = batch.job_id) <= now() - $2::interval))
    for update skip locked
), gone as (
    delete from sluice.queue where ctid = any (array(select ctid from expired))
    returning *
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, interrupted, error)
    select job_id, statement_timestamp(), 0, failures + 1, false, $3 from gone
), dead as (
    insert into sluice.finished (job_id, finished_at, state)
    select job_id, statement_timestamp(), 'dead' from gone
), arrived as (
    -- An ordered key may have a new head.
    insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due)
    select target, key, min(priority), now(), min(job_id), now() from gone where key <> '' group by target, key
)
select key, priority, due_at, job_id from batch order by key desc, priority desc, due_at desc, job_id desc limit 1
