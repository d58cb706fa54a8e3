-- Ends jobs that have no row in the queue: job i gets state i. Every job ends here, so whatever must follow an ending belongs here.
-- reports has a row for each of them that may have a callback, and is null if none may.
create or replace function sluice.finish_jobs(job_ids bigint[], states text[], reports sluice.report[] default null) returns void
language plpgsql as $$
begin
    -- Retention relies on finished_at being the time of the writing statement.
    insert into sluice.finished (job_id, finished_at, state, target)
    select job_id, statement_timestamp(), state, case when state <> 'succeeded' then (select target from sluice.jobs where id = job_id) end
    from (select unnest(job_ids) as job_id, unnest(states) as state) ended;

    -- Most batches are plain successes, and need neither of these.
    if 'canceled' = any (states) then
        perform sluice.free_keys(array(select id from unnest(job_ids, states) ended (id, state) where state = 'canceled'));
    end if;
    if reports is not null then
        perform sluice.call_back(array_agg(job_id), array_agg(state), array_agg(attempts),
            array_agg(status), array_agg(error), array_agg(response), array_agg(truncated))
        from unnest(reports);
    end if;
end $$;
