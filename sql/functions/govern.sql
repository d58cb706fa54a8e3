-- Acts on a transaction that the governor saw over a budget at looked_at, and records that. It returns no row if what was
-- seen no longer holds, and a null result if the offence is on record already. It has only its caller's privileges.
create or replace function sluice.govern(
    holder bigint, looked_at timestamptz, budget text, revision bigint, offence text, cancel_grace interval,
    pid integer, backend_start timestamptz, began timestamptz, query_start timestamptz, state text,
    role text, application_name text, tags jsonb
) returns table (action text, reason text, result text)
language plpgsql as $$
#variable_conflict use_variable
declare
    enforced    boolean;
    earlier     sluice.budget_actions[];
    canceled_at timestamptz;
    sent        boolean;
    number      bigint;
begin
    -- The row's lock keeps out a change of the budget, and a governor whose term has just ended.
    select b.mode = 'enforce' into enforced from sluice.budgets b
    where b.name = budget and b.revision = revision for no key update skip locked;
    if not found or clock_timestamp() > looked_at + interval '2 seconds' or not (
        select g.holder is not distinct from holder and g.expires_at > clock_timestamp() from sluice.governor g order by g.version desc limit 1
    ) then
        return;
    end if;

    earlier := array(select a from sluice.budget_actions a where a.began = began and a.pid = pid);
    select min(a.at) into canceled_at from unnest(earlier) a where a.result = 'done' and a.query_start = query_start;
    reason := offence;
    if state like 'idle%' then
        action := 'terminate';
    elsif not enforced or canceled_at is null then
        action := 'cancel';
    elsif clock_timestamp() >= canceled_at + cancel_grace then
        action := 'terminate';
        reason := 'ignored_cancel';
    end if;
    if action is null or exists (
        select from unnest(earlier) a
        where case when enforced then a.result = 'done' and a.action = 'terminate' else a.result = 'warned' and a.budget = budget end
    ) then
        return next;
        return;
    end if;

    perform pg_stat_clear_snapshot();
    begin
        select case
            when not enforced then true
            when action = 'cancel' then pg_cancel_backend(t.pid)
            else pg_terminate_backend(t.pid)
        end into sent
        from sluice.open_transactions t
        where (t.pid, t.backend_start, t.began) = (pid, backend_start, began)
          and (not enforced or (t.query_start, t.state) = (query_start, state));
        if sent is not true then
            return;
        end if;
        result := case when enforced then 'done' else 'warned' end;
    exception when insufficient_privilege then
        if exists (select from unnest(earlier) a where a.result = 'refused' and a.budget = budget) then
            return next;
            return;
        end if;
        result := 'refused';
    end;

    number := 1 + coalesce((select a.number from sluice.budget_actions a where a.budget = budget order by a.number desc limit 1), 0);
    insert into sluice.budget_actions
    values (budget, number, clock_timestamp(), action, reason, result, pid, began, query_start, role, application_name, tags);
    delete from sluice.budget_actions a where a.budget = budget and a.number = number - 1000;
    return next;
end $$;
