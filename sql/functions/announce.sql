-- Tells dispatchers where to find rows of the queue that this transaction has made claimable. They never look behind
-- the ranges that they remember, so every statement that adds a row, gives one back or moves one must pass it here.
--
-- tried marks jobs that come back from an attempt. removed marks rows that were deleted while they waited: an ordered
-- key may then have a new head. Their range starts at once, so that no dispatcher waits for the time that they were due.
create or replace function sluice.announce(jobs sluice.queue[], tried boolean default null, removed boolean default false) returns void
language plpgsql as $$
begin
    insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due, tried, jobs)
    select target, key, priority, case when removed then now() else min(due_at) end, min(job_id),
        case when removed then greatest(now(), max(due_at)) else max(due_at) end, tried,
        case when not removed then count(*) end
    from unnest(announce.jobs)
    -- Overdue rows get a range of their own. One that reached to the later rows would span the dead entries between them.
    group by target, key, priority, not removed and due_at < statement_timestamp();
end $$;
