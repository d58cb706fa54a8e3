-- What keeps a job that has no owner from starting. Where several things do, it is the one that must change first.
create or replace function sluice.waiting_for(job sluice.queue) returns text
language plpgsql as $$
declare
    t             record;
    behind_key    boolean := false;
    open_requests bigint;
begin
    if job.due_at > clock_timestamp() then
        return 'time';
    end if;
    select paused, settings, split_part(sealed, ':', 1) as key_id into t from sluice.targets where name = job.target;
    if t.paused then
        return 'pause';
    elsif (select outage is not null from sluice.shares where target = job.target order by version desc limit 1) then
        return 'outage';
    elsif exists (
        select from sluice.marks
        where target = job.target and kind in ('target hold', 'key hold') and until > now() and (kind = 'target hold' or key = job.key)
    ) then
        return 'hold';
    elsif t.settings is null or not exists (select from sluice.live_dispatchers() where t.key_id is null or t.key_id = any (key_ids)) then
        return 'dispatcher';
    end if;

    if job.key <> '' and t.settings ? 'per_key' then
        -- Backwards, so that the search starts among the live entries.
        behind_key := (
            select job_id + 0 from sluice.queue
            where target = job.target and key = job.key and key <> '' and job_id + 0 < job.job_id
            order by job_id + 0 desc limit 1
        ) is not null;
    end if;
    if behind_key and (t.settings #>> '{per_key,ordered}')::boolean then
        return 'key';
    end if;
    -- PostgreSQL can't read µs or ns.
    if job.due_at + substring(t.settings #>> '{batch,max_wait}' from '^[0-9.hms]+$')::interval > now() then
        return 'time';
    end if;
    if not t.settings ?| '{rate,per_key}' then
        return case when job.due_at > now() - interval '1 second' then 'dispatcher' else 'slot' end;
    end if;

    select sum((targets #>> array[job.target, 'open'])::bigint) into open_requests
    from (
        select distinct on (dispatcher) targets from sluice.target_use
        where at > now() - interval '10 seconds' order by dispatcher, at desc
    ) reports;
    return case
        when open_requests >= nullif(t.settings ->> 'concurrency', 'unlimited')::bigint then 'slot'
        when behind_key and t.settings #> '{per_key,concurrency}' is not null then 'key'
        when t.settings ? 'rate' or job.key <> '' and t.settings #> '{per_key,rate}' is not null then 'rate'
        else 'slot'
    end;
end $$;
