-- When a job expires, by its own options and its target's max_age, or null if it doesn't. lease.Payload.Expiry does the same.
create or replace function sluice.expiry_of(options jsonb, ages_from timestamptz, max_age text) returns timestamptz
language sql stable
return case when ages_from < 'infinity' then least(
    (options ->> 'expires_at')::timestamptz, ages_from + sluice.duration(options ->> 'expires_in'), ages_from + sluice.duration(max_age))
end;

-- The same for a stored job, by its target's present settings.
create or replace function sluice.expiry_of(job_id bigint) returns timestamptz
language plpgsql stable as $$
begin
    return (
        select sluice.expiry_of(j.options, coalesce(j.ages_from, j.run_at, j.created_at),
            (select t.settings ->> 'max_age' from sluice.targets t where t.name = j.target))
        from sluice.jobs j where j.id = job_id);
end $$;
