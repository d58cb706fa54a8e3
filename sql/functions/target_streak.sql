-- What a target's tallies from before the given period say together: its last success, and the failures since.
create or replace function sluice.target_streak(target text, incarnation bigint, before timestamptz)
returns table (last_success timestamptz, streak bigint, first_failure timestamptz, last_failure timestamptz)
language sql stable
begin atomic
    select max(success),
        -- Of a streak that spans another dispatcher's success, only the last failure is known to have come after that.
        coalesce(sum(case when first_failure < success then 1 else streak end) filter (where later), 0)::bigint,
        min(greatest(first_failure, success)) filter (where later), max(last_failure) filter (where later)
    from (
        select t.streak, t.first_failure, t.last_failure, max(t.last_success) over () as success,
            t.last_failure > coalesce(max(t.last_success) over (), '-infinity') as later
        from sluice.target_tallies t
        where t.target = target_streak.target and t.incarnation = target_streak.incarnation and t.period < before
    ) tallies;
end;
