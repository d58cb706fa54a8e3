---- What dispatchers do to a job at a time, without sending it: see docs/internals/time.md.

-- An owner below 0 marks a job that is being finished later. It is the negated lease that sent the attempt, and nobody recovers it.
alter table sluice.queue
    -- When a dispatcher must look at the row: to debounce it, to expire it, or because it was not finished in time.
    add column alarm          timestamptz,
    -- These are set until the job has had an attempt. debounce_xid enqueued it, and debounce_since is when the first
    -- of the jobs that it has replaced was enqueued. While debounced_at equals claimed_at, it counts as started.
    add column debounce_key   text collate "C",
    add column debounce_xid   xid8,
    add column debounce_since timestamptz,
    add column debounced_at   timestamptz;

-- A job that uses none of this writes none of these.
create index queue_by_alarm on sluice.queue (alarm, job_id) where alarm is not null;
create index queue_by_debounce_key on sluice.queue (target, debounce_key, debounce_xid) where debounce_key is not null;
create index queue_finishing_later on sluice.queue (target) where owner < 0;

-- The span of the alarms of the rows that have arrived.
alter table sluice.arrivals add column first_alarm timestamptz, add column last_alarm timestamptz;

-- What expires_in and max_age count from, where a user has moved that from run_at. A replay makes it infinity.
alter table sluice.jobs add column ages_from timestamptz;

-- The public id of the job that a debounced one was canceled for.
alter table sluice.finished add column replaced_by text;

-- Set from a change of max_age until the alarms of the target's jobs agree with it.
alter table sluice.targets add column needs_alarms boolean not null default false;
create index targets_needing_alarms on sluice.targets (name) where needs_alarms;

-- A mark of the kind 'settled' tells the target's leader that the attempt under this claim has stopped holding its slot.
alter table sluice.marks
    add column claim bigint,
    drop constraint marks_kind_check,
    add constraint marks_kind_check check (kind in ('target hold', 'key hold', 'rate', 'cancel', 'settled'));

---- sluice.enqueue gains arguments. Its body is in sql/functions.

-- A second sluice.enqueue would make every call ambiguous. So this one takes the place of the first, with its owner and its grants.
do $$
declare
    old_enqueue constant regprocedure := 'sluice.enqueue'::regproc;
    new_enqueue regprocedure;
    step        text;
begin
    create function sluice.enqueue(
        target text, body anycompatible, url text, body_bytes bytea, content_type text, method text, headers jsonb, delay interval,
        run_at timestamptz, priority bigint, key text, idempotency_key text, max_attempts bigint, parent text, on_success text, on_dead text,
        expires_in interval, expires_at timestamptz, timeout interval, debounce_key text, debounce_max interval
    ) returns text language sql as 'select null';
    select oid into new_enqueue from pg_proc where pronamespace = 'sluice'::regnamespace and proname = 'enqueue' and oid <> old_enqueue;

    execute format('alter function %s owner to %s', new_enqueue, (select proowner::regrole from pg_proc where oid = old_enqueue));
    for step in
        select case when p.oid = new_enqueue
            then format('revoke all on function %s from %s', new_enqueue, whom)
            else format('grant execute on function %s to %s%s', new_enqueue, whom, case when is_grantable then ' with grant option' end) end
        from pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))),
            lateral (select case grantee when 0 then 'public' else grantee::regrole::text end) role (whom)
        where p.oid in (old_enqueue, new_enqueue)
        order by p.oid = old_enqueue
    loop
        execute step;
    end loop;

    begin
        execute format('drop function %s', old_enqueue);
    exception when dependent_objects_still_exist then
        -- A user's view, rule or function in standard SQL is bound to it, and goes on working under the other name.
        execute format('alter function %s rename to enqueue_16', old_enqueue);
    end;
end $$;
