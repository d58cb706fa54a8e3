-- How targets, schedules and budgets were named, and what a refused tick leaves.

-- spelling is the name as it was first put, in its own case. It is null if a program that knows 9 migrations put it.
alter table sluice.targets
    add column spelling text,
    -- Its Authorization header was given as a user name and password in its url.
    add column url_login boolean not null default false,
    -- Digests of the secrets that were rotated out, which a put must not bring back.
    add column spent_secrets text[];

-- A plain tombstone keeps none of these, also if it is written by a program that doesn't know them.
create function sluice.forget_target() returns trigger
language plpgsql as $$
begin
    new.spelling := null;
    new.url_login := false;
    new.spent_secrets := null;
    return new;
end $$;
create trigger forget before update on sluice.targets
for each row when (new.deleted and new.retired_at is null) execute function sluice.forget_target();

alter table sluice.schedules add column spelling text;
alter table sluice.budgets add column spelling text;

-- The ticks that have been refused in a row: how many, when the first was, and the dead job of the latest that left one.
alter table sluice.timers
    add column refused_ticks bigint not null default 0,
    add column refused_since timestamptz,
    add column refused_job   text;

-- Stores a schedule's job as dead, for a tick that was refused with this fault, and returns its id.
-- That is null if the database refuses the dead job too.
create function sluice.bury_tick(schedule text, fault text) returns text
language plpgsql as $$
declare
    cause constant text := format('the tick of schedule %s was refused: %s', sluice.quoted(schedule), fault);
    job   record;
begin
    insert into sluice.jobs (id, created_at, nonce, max_attempts, priority, target, key, parent, on_success, on_dead,
        url, method, headers, content_type, body)
    select nextval('sluice.job_ids'), clock_timestamp(), sluice.new_nonce(), s.max_attempts, coalesce(s.priority, 0),
        coalesce(lower(s.target collate "C"), 'auto:' || sluice.origin(plain.url)), coalesce(s.key, ''), s.parent,
        lower(s.on_success collate "C"), lower(s.on_dead collate "C"),
        plain.url, upper(s.method collate "C"), plain.headers, s.content_type, coalesce(s.body, '')
    from sluice.schedules s, sluice.plain_url(s.url, s.headers) plain
    where s.name = schedule
    returning id, nonce, created_at, target, on_dead into strict job;

    insert into sluice.attempts (job_id, started_at, duration_us, number, interrupted, error)
    values (job.id, job.created_at, 0, 1, false, cause);
    insert into sluice.finished (job_id, finished_at, state, target) values (job.id, statement_timestamp(), 'dead', job.target);
    -- A callback for a missing target would make orphans of that target's earlier jobs, which may include this one.
    if (sluice.callback_fault('on_dead', job.on_dead)).fault is null then
        perform sluice.call_back(array[job.id], array['dead'], array[1], null, array[cause], null, null);
    end if;
    return sluice.job_ref(job.id, job.nonce);
exception when data_exception or integrity_constraint_violation or program_limit_exceeded or plpgsql_error then
    return null;
end $$;

-- Makes the job of each named schedule and moves its timer to the next run, if the timer is still at the
-- version that the caller read. So it can be repeated, or raced, and makes one job. A schedule with
-- a fault is one that the caller can't read: it keeps its tick, and is due again at the given time.
-- Returns the place, from 1, of each timer that it moved. For a tick that was refused it adds why, and the dead job.
create function sluice.run_ticks(names text[], versions bigint[], nexts timestamptz[], faults text[])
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

-- A dispatcher that knows 9 migrations ticks through this, so its refused ticks leave dead jobs too.
create or replace function sluice.tick(names text[], versions bigint[], nexts timestamptz[], faults text[]) returns integer
language sql volatile
return (select count(*) from sluice.run_ticks(names, versions, nexts, faults));

revoke all on all functions in schema sluice from public;
