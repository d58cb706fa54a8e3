-- Follows columns.sql. The caller adds a WHERE clause.
    status.state,
    case status.state
        when 'disabled' then disabled
        when 'down' then share.outage ->> 'reason'
        when 'held' then format('it answered %s with Retry-After', hold.status)
        when 'failing' then format('its last %s failed', case tally.streak when 1 then 'attempt' else tally.streak || ' attempts' end)
    end,
    case status.state when 'down' then (share.outage ->> 'next_probe')::timestamptz when 'held' then hold.until end,
    case when tally.failing or disabled is not null then tally.first_failure end, tally.last_success
from sluice.targets t
left join lateral (select outage from sluice.shares where target = t.name order by version desc limit 1) share on true
left join lateral (
    select until, status from sluice.marks
    where target = t.name and kind = 'target hold' and until > now()
    order by until desc
    limit 1
) hold on true
cross join lateral (
    -- A busy target's last few attempts may fail by chance, between successes.
    select *, streak > 0 and (last_success is null or streak >= 3 and last_success < now() - interval '10 seconds') as failing
    from sluice.target_streak(t.name, t.last_orphan, 'infinity')
) tally
cross join lateral (
    select case
        when disabled is not null then 'disabled'
        when paused then 'paused'
        when share.outage is not null then 'down'
        when hold.until is not null then 'held'
        when tally.failing then 'failing'
        else 'active'
    end as state
) status
