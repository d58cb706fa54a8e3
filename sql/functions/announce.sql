-- Tells dispatchers where to find rows of the queue that this transaction has made claimable, and their alarms. They never look behind
-- the ranges that they remember, so every statement that adds a row, gives one back, moves one or sets its alarm must pass it here.
--
-- tried marks jobs that come back from an attempt. removed marks rows that were deleted while they waited: an ordered
-- key may then have a new head. Their range starts at once, so that no dispatcher waits for the time that they were due.
-- unmoved marks rows of which only the alarm is new.
create or replace function sluice.announce(
    jobs sluice.queue[], tried boolean default null, removed boolean default false, unmoved boolean default false
) returns void
language plpgsql as $$
begin
    insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due, tried, jobs, first_alarm, last_alarm)
    select target, key, priority, case when removed or unmoved then now() else min(due_at) end, min(job_id),
        case when unmoved then now() when removed then greatest(now(), max(due_at)) else max(due_at) end, tried or unmoved,
        case when not removed and not unmoved then count(*) end,
        case when not removed then min(alarm) end, case when not removed then max(alarm) end
    from unnest(announce.jobs)
    where not unmoved or alarm is not null
    -- Overdue rows get a range of their own. One that reached to the later rows would span the dead entries between them.
    group by target, key, priority, not removed and due_at < statement_timestamp(), not removed and alarm < statement_timestamp();
end $$;
