-- Ends unfinished jobs with no answer from their target: as canceled, or as dead with an error.
-- The caller has locked their rows of the queue.
create or replace function sluice.end_jobs(job_ids bigint[], end_state text, error text default null) returns void
language plpgsql as $$
declare
    ids      bigint[];
    attempts integer[];
begin
    if coalesce(cardinality(job_ids), 0) = 0 then
        return;
    end if;
    with gone as (
        delete from sluice.queue where job_id = any (job_ids)
        returning job_id, failures, due_at, target, key, priority
    ), ended as (
        insert into sluice.finished (job_id, finished_at, state, target)
        select job_id, statement_timestamp(), end_state, target from gone
    ), arrived as (
        -- An ordered key may have a new head. And dispatchers look at the span now, so they don't remember a key until its jobs would be due.
        insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due)
        select target, key, priority, now(), min(job_id), greatest(now(), max(due_at)) from gone where key <> '' group by target, key, priority
    )
    select array_agg(job_id), array_agg(failures + 1) into ids, attempts from gone;

    if end_state = 'canceled' then
        perform sluice.free_keys(ids);
    elsif ids is not null then
        perform sluice.call_back(ids, array_fill(end_state, array[cardinality(ids)]), attempts,
            null, array_fill(error, array[cardinality(ids)]), null, null);
    end if;
end $$;
