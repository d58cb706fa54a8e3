-- Ends an attempt that is finished later: as a success if there is no error. The caller has locked the job's row, which has an owner.
-- If its request is still open, what its dispatcher writes afterwards changes nothing.
create or replace function sluice.settle_attempt(id bigint, error text, response bytea default null) returns void
language plpgsql as $$
#variable_conflict use_variable
declare
    job      sluice.queue;
    settings jsonb;
    number   integer;
    most     integer;
    keep     integer;
    took_us  bigint;
    sent_to  text;
    backoff  interval;
begin
    select * into strict job from sluice.queue q where q.job_id = id;
    select t.settings, job.canceled or id <= t.last_orphan into settings, job.canceled from sluice.targets t where t.name = job.target;
    select coalesce(j.max_attempts, (settings #>> '{retry,max_attempts}')::integer, 1) into most from sluice.jobs j where j.id = id;
    number := job.failures + 1;
    -- Go writes 100B and 64KiB, where PostgreSQL reads 100 and 64KB.
    keep := coalesce(pg_size_bytes(regexp_replace(replace(settings ->> 'max_response', 'iB', 'B'), '(?<=[0-9])B', '')), 4096);
    took_us := greatest(0, extract(epoch from statement_timestamp() - job.claimed_at) * 1e6);

    -- The record of its 202 gives way to that of the whole attempt.
    delete from sluice.attempts a where a.job_id = id and a.started_at = job.claimed_at returning a.url into sent_to;
    insert into sluice.marks (kind, job_id, claim, status, target, key, until)
    values ('settled', id, job.claim, case when error is null then 200 else 500 end, job.target, job.key, now() + interval '1 minute');

    if error is null or number >= most and not job.canceled then
        delete from sluice.queue q where q.job_id = id;
        if job.key <> '' then
            perform sluice.announce(array[job], removed => true);
        end if;
        perform sluice.finish_jobs(array[id], array[case when error is null then 'succeeded' else 'dead' end], '{t}', array[number],
            array[error], array[took_us], array[took_us], '{202}', array[response], '{f}', array[sent_to], keeps => array[keep]);
        return;
    end if;

    insert into sluice.attempts (job_id, started_at, duration_us, number, status, interrupted, error, response, truncated, url)
    values (id, job.claimed_at, took_us, number, 202, false, error, substring(response for keep), length(response) > keep is true, sent_to);
    if job.canceled then
        perform sluice.end_jobs(array[id], 'canceled');
        return;
    end if;
    -- As push.Policy has it.
    backoff := make_interval(secs => least(
        date_part('epoch', sluice.duration(settings #>> '{retry,min_backoff}')) * 2 ^ least(job.failures, 64),
        date_part('epoch', sluice.duration(settings #>> '{retry,max_backoff}')))) * (0.8 + 0.4 * random());
    update sluice.queue q
    set owner = null, claim = null, claimed_at = null, failures = number, lapses = 0, debounce_key = null,
        alarm = sluice.alarm_for(sluice.expiry_of(id)),
        due_at = statement_timestamp() + coalesce(least(backoff, sluice.duration(settings #>> '{retry,max_backoff}')), interval '0')
    where q.job_id = id
    returning q.* into job;
    perform sluice.announce(array[job], true);
end $$;
