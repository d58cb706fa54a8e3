-- Targets with their status. The caller adds a WHERE clause.
select name, settings, secret, old_secrets, paused, deleted, last_orphan, clearings,
    coalesce(owner, ''), retired_at is not null, coalesce(spelling, ''), url_login, spent_secrets, status.state,
    case status.state
        when 'down' then share.outage ->> 'reason'
        when 'held' then format('it answered %s with Retry-After', hold.status)
    end,
    case status.state when 'down' then (share.outage ->> 'next_probe')::timestamptz when 'held' then hold.until end
from sluice.targets t
left join lateral (select outage from sluice.shares where target = t.name order by version desc limit 1) share on true
left join lateral (
    select until, status from sluice.marks
    where target = t.name and kind = 'target hold' and until > now()
    order by until desc
    limit 1
) hold on true
cross join lateral (
    select case
        when paused then 'paused'
        when share.outage is not null then 'down'
        when hold.until is not null then 'held'
        else 'active'
    end as state
) status
