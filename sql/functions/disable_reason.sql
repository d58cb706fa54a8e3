-- Why a target is now to be disabled, or null. A dispatcher asks once it has stored a failure, or has had a 410 ("gone").
-- clearings is the target's as it was at that request: an answer from before a resume or a new URL says nothing.
create or replace function sluice.disable_reason(target text, clearings bigint, gone boolean) returns text
language plpgsql stable as $$
#variable_conflict use_variable
begin
    return (
        select case
            when gone then 'it answered 410 Gone'
            when (select s.streak > 0 and s.last_failure - greatest(s.first_failure, t.cleared_at) >= sluice.duration(t.settings ->> 'disable_after')
                  from sluice.target_streak(t.name, t.last_orphan, 'infinity') s)
                then 'every attempt has failed for ' || (t.settings ->> 'disable_after')
        end
        from sluice.targets t
        where t.name = target and t.clearings = clearings and t.disabled is null and not t.deleted
          and jsonb_typeof(t.settings -> 'disable_after') = 'string');
end $$;
