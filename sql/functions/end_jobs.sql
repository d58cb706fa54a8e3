-- Takes jobs out of the queue and ends them with no answer from their target: as canceled, or as dead with an error for their callbacks.
-- The caller has locked their rows of the queue.
create or replace function sluice.end_jobs(job_ids bigint[], end_state text, error text default null) returns void
language plpgsql as $$
declare
    ids     bigint[];
    total   integer[];
    keyed   sluice.queue[];
    numbers integer[];
begin
    if coalesce(cardinality(job_ids), 0) = 0 then
        return;
    end if;
    with gone as (
        delete from sluice.queue where job_id = any (job_ids)
        returning job_id, failures, key, queue as job
    )
    select array_agg(job_id), array_agg(job) filter (where key <> ''),
        -- A job that is given up on gets one more attempt, which says so. One that expires, or whose target is disabled, doesn't.
        array_agg(failures + (error not in ('expired', 'disabled'))::integer) filter (where end_state = 'dead')
    into ids, keyed, numbers
    from gone;

    perform sluice.announce(keyed, removed => true);
    total := array[coalesce(cardinality(ids), 0)];
    perform sluice.finish_jobs(ids, array_fill(end_state, total), array_fill(end_state = 'dead', total), numbers, array_fill(error, total));
end $$;
