-- Gives back the jobs and shares of lapsed dispatcher $1, and forgets it. Each job gets an interrupted
-- attempt with the error $2, and keeps its place in the queue. One that was canceled meanwhile ends here.
--
-- A job under which $3 leases in a row have lapsed may be what kills the dispatchers. It is put off, with the error $4,
-- by 5 to 10 s, doubled at each further lapse up to an hour. The jitter parts it from the jobs that were claimed with it.
with held as materialized (
    select job_id, claimed_at, failures, canceled, lapses + 1 >= $3 as suspect
    from sluice.queue
    where owner = $1
    order by job_id + 0 -- + 0 keeps the planner off the primary key
    for update
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, interrupted, error)
    select job_id, claimed_at, greatest(0, extract(epoch from statement_timestamp() - claimed_at) * 1e6), failures + 1, true,
        case when suspect and not canceled then $4 else $2 end
    from held
), back as (
    update sluice.queue set owner = null, claim = null, claimed_at = null, lapses = least(lapses + 1, 100),
        debounce_key = null, alarm = sluice.alarm_for(sluice.expiry_of(job_id)),
        due_at = case when lapses + 1 < $3 then due_at
            else statement_timestamp() + least(10 * 2 ^ (lapses + 1 - $3), 3600) * (1 + random()) / 2 * interval '1 second' end
    where job_id = any (array(select job_id from held where not canceled))
    returning queue as job
), unshared as (
    update sluice.shares set version = version + 1, xid = pg_current_xact_id(), holders = holders - $1::bigint::text,
        last_start = case when holders -> $1::bigint::text ? 'holder' then clock_timestamp() else last_start end
    where target = any (array(select target from sluice.shares where holders ? $1::bigint::text))
    returning target
), parked as (
    -- One of each target that is being finished later, so that another dispatcher becomes its leader and counts them.
    select (select queue from sluice.queue where target = unshared.target and owner < 0 limit 1) as job
    from unshared where (select settings ? 'finish_later' from sluice.targets where name = target)
), forgotten as (
    delete from sluice.dispatchers where id = $1
)
select jobs, sluice.end_jobs(canceled, 'canceled')
from (select count(*) as jobs, array_agg(job_id) filter (where canceled) as canceled from held) total,
    sluice.announce(array(select job from back)) given_back, sluice.announce(array(select job from parked), unmoved => true) recounted
