-- Follows observe.sql. The dispatchers whose lease has yet to end, but which have stopped reporting.
select coalesce(newest.host, '') as host, d.version, now() - coalesce(newest.at, d.started_at) as quiet
from lease
cross join lateral (select * from sluice.dispatchers where id = lease.id and expires_at > now() limit 1) d
left join lateral (
    select at, host, sluice.silent_at(p) from sluice.pulses p
    where at >= greatest(d.started_at, now() - interval '1 hour') and at <= now() and dispatcher = d.id
    order by at desc limit 1
) newest on true
-- The first pulse is due when an idle dispatcher's next would be.
where now() > coalesce(newest.silent_at, d.started_at + interval '25 seconds')
order by quiet desc
