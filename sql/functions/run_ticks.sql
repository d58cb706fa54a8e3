-- Makes the job of each named schedule and moves its timer to the next run, if the timer is still at the
-- version that the caller read. So it can be repeated, or raced, and makes one job. A schedule with
-- a fault is one that the caller can't read: it keeps its tick, and is due again at the given time.
-- Returns the place, from 1, of each timer that it moved. For a tick that was refused it adds why, and the dead job.
create or replace function sluice.run_ticks(names text[], versions bigint[], nexts timestamptz[], faults text[])
returns table (place integer, refusal text, dead_job text)
language plpgsql as $$
declare
    run record;
begin
    for i in 1 .. cardinality(names) loop
        perform from sluice.timers where schedule = names[i] and version = versions[i] for update skip locked;
        continue when not found;
        place := i;
        refusal := null;
        dead_job := null;
        if faults[i] is not null then
            update sluice.timers set version = default, due_at = nexts[i], last_error = faults[i]
            where schedule = names[i] and version = versions[i];
            return next;
            continue;
        end if;
        run := sluice.run_schedule(names[i]);
        refusal := run.fault;
        if refusal is null then
            update sluice.timers
            set version = default, next_run_at = nexts[i], due_at = nexts[i], last_job = run.job, last_run_at = clock_timestamp(),
                last_error = null, refused_ticks = 0, refused_since = null, refused_job = null
            where schedule = names[i] and version = versions[i];
        else
            dead_job := sluice.bury_tick(names[i], refusal);
            update sluice.timers
            set version = default, next_run_at = nexts[i], due_at = nexts[i], last_error = refusal, refused_ticks = refused_ticks + 1,
                refused_since = coalesce(refused_since, clock_timestamp()), refused_job = coalesce(dead_job, refused_job)
            where schedule = names[i] and version = versions[i];
        end if;
        return next;
    end loop;
end $$;
