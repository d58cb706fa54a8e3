-- A job's state as users see it, from its rows in sluice.finished and sluice.queue.
create or replace function sluice.job_state(finished text, owner bigint, due_at timestamptz) returns text
language sql volatile
return case
    when finished is not null then finished
    when owner is not null then 'running'
    when due_at > clock_timestamp() then 'scheduled'
    else 'ready'
end;
