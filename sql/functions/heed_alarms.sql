-- Deals with those of the jobs whose alarms have gone off, once their debounce keys have been weighed, and counts those that expire.
-- One that a dispatcher has is left to it. If that one comes back, its alarm is announced again.
create or replace function sluice.heed_alarms(job_ids bigint[]) returns integer
language plpgsql as $$
declare
    late    bigint[];
    expired bigint[];
    others  bigint[];
    job     bigint;
begin
    with held as materialized (
        -- IS TRUE keeps the planner off the other indexes.
        select job_id, owner from sluice.queue
        where job_id = any (job_ids) and (alarm <= statement_timestamp() and coalesce(owner, -1) < 0) is true
        order by job_id
        for update
    ), judged as materialized (
        select job_id, owner, owner is null and (sluice.expiry_of(job_id) <= statement_timestamp()) is true as is_expired from held
    )
    select array_agg(job_id) filter (where owner < 0), array_agg(job_id) filter (where is_expired),
        array_agg(job_id) filter (where owner is null and not is_expired)
    into late, expired, others
    from judged;

    foreach job in array coalesce(late, '{}') loop
        perform sluice.settle_attempt(job, 'it was accepted with 202, and not finished in time');
    end loop;
    perform sluice.end_jobs(expired, 'dead', 'expired');
    perform sluice.set_alarms(others);
    return coalesce(cardinality(expired), 0);
end $$;
