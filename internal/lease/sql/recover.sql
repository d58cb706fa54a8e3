-- Gives back the jobs and shares of lapsed dispatcher $1, and forgets it. Each job gets an
-- interrupted attempt and keeps its place in the queue; on its $2th lapse in a row it is dead.
with held as materialized (
    select job_id, claimed_at, failures, lapses + 1 >= $2 as fatal
    from sluice.queue
    where owner = $1
    order by job_id + 0 -- + 0 keeps the planner off the primary key
    for update
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, interrupted, error)
    select job_id, claimed_at, greatest(0, extract(epoch from statement_timestamp() - claimed_at) * 1e6), failures + 1, true,
        'interrupted: its dispatcher''s lease lapsed' || case when fatal then format(', %s times in a row', $2) else '' end
    from held
), gone as (
    delete from sluice.queue where job_id = any (array(select job_id from held where fatal))
    returning job_id
), dead as (
    insert into sluice.finished (job_id, finished_at, state)
    select job_id, statement_timestamp(), 'dead' from gone
), back as (
    update sluice.queue set owner = null, claim = null, claimed_at = null, lapses = lapses + 1
    where job_id = any (array(select job_id from held where not fatal))
    returning *
), arrived as (
    insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due)
    select target, key, priority, min(due_at), min(job_id), max(due_at) from back group by target, key, priority
), unshared as (
    update sluice.shares set version = version + 1, xid = pg_current_xact_id(), holders = holders - $1::bigint::text,
        last_start = case when holders -> $1::bigint::text ? 'holder' then clock_timestamp() else last_start end
    where target = any (array(select target from sluice.shares where holders ? $1::bigint::text))
), forgotten as (
    delete from sluice.dispatchers where id = $1
)
select count(*) from held
