-- Disables a target if sluice.disable_reason has one, and gives its on_disable one job. Reports whether it did.
create or replace function sluice.disable_target(target text, clearings bigint, gone boolean) returns boolean
language plpgsql as $$
#variable_conflict use_variable
declare
    reason text;
    notice record;
begin
    perform from sluice.targets t where t.name = target for no key update;
    reason := sluice.disable_reason(target, clearings, gone);
    if reason is null then
        return false;
    end if;
    update sluice.targets t set disabled = reason, clearings = t.clearings + 1, xid = pg_current_xact_id() where t.name = target;

    select t.settings ->> 'on_disable' as recipient, json_build_object(
        'target', t.name, 'tenant', t.settings ->> 'tenant', 'reason', reason,
        -- Another dispatcher's first failures may not be tallied yet.
        'replay_since', to_char((coalesce(s.first_failure, now()) - interval '1 minute') at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'))::text as body
    into notice
    from sluice.targets t, sluice.target_streak(t.name, t.last_orphan, 'infinity') s where t.name = target;
    -- A recipient that was deleted by force must not keep the target from being disabled.
    if notice.recipient is not null and (sluice.callback_fault('on_disable', notice.recipient)).fault is null then
        perform sluice.store_jobs(array[notice.recipient], null, null, null, '{application/json}', array[convert_to(notice.body, 'UTF8')],
            null, null, null, null, null, null, null, null);
    end if;
    return true;
end $$;
