-- Why a job that is due at the given time may not have these options, as a sentence that names the field, or null.
-- settings are its target's, or null for an automatic target that is still to be made.
create or replace function sluice.timing_fault(options jsonb, due timestamptz, moment timestamptz, settings jsonb) returns text
language plpgsql stable as $$
declare
    field          text;
    target_timeout constant text := coalesce(settings ->> 'timeout', '30s');
begin
    foreach field in array '{expires_in, timeout, debounce_max}'::text[] loop
        if sluice.duration(options ->> field) not between interval '1 millisecond' and interval '87672 hours' then
            return field || ': must be from 1ms to 10 years';
        end if;
    end loop;
    return case
        when options ?& '{expires_in, expires_at}' then 'expires_in, expires_at: give one of them, not both'
        when (options ->> 'expires_at')::timestamptz <= due and due > moment then 'expires_at: is not after the time that the job is due'
        when options ? 'timeout' and settings ? 'batch' then 'timeout: its target sends batches, whose jobs can''t have their own'
        when sluice.duration(options ->> 'timeout') > sluice.duration(target_timeout) then
            format('timeout: is longer than its target''s, which is %s; raise that', target_timeout)
        when options ->> 'debounce_key' = '' then 'debounce_key: is empty; leave it out if the job has none'
        when octet_length(options ->> 'debounce_key') > 255 then 'debounce_key: is longer than 255 bytes'
        when options ? 'debounce_max' and not options ? 'debounce_key' then 'debounce_max: needs a debounce_key'
        when moment + sluice.duration(options ->> 'debounce_max') < due then 'debounce_max: is shorter than the job''s own delay'
    end;
end $$;
