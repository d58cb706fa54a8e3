-- The dispatchers that have a live lease or have reported within $1, and the newest stats of each.
with recursive live (id) as (
    -- A skip scan, which passes none of a live lease's dead versions.
    (select id from sluice.dispatchers where expires_at > now() order by id desc limit 1)
    union all
    select (select d.id from sluice.dispatchers d where d.id < live.id and expires_at > now() order by d.id desc limit 1)
    from live where id is not null
), lease as materialized (
    select d.id, d.version, d.started_at
    from live cross join lateral (select * from sluice.dispatchers where id = live.id and expires_at > now() limit 1) d
), pulse as materialized (
    select distinct on (dispatcher) *, sluice.silent_at(p) from sluice.pulses p
    where at > now() - $1::interval and at <= now()
    order by dispatcher, at desc
)
select coalesce(lease.id, p.dispatcher) as id, coalesce(p.host, '') as host, coalesce(lease.version, p.version, '') as version,
    lease.started_at, p.at as reported_at, now() > coalesce(p.silent_at, lease.started_at + interval '25 seconds') as overdue,
    coalesce(date_part('epoch', p.span), 1) as seconds,
    coalesce(p.succeeded, 0) as succeeded, coalesce(p.retried + p.died + p.interrupted, 0) as failed,
    coalesce(p.open, 0) as open, coalesce(p.max_open, 0) as max_open,
    coalesce(p.mean_delay_us, 0) * interval '1 microsecond' as delay, p.claim_us * interval '1 microsecond' as claim,
    (select targets from sluice.target_use u where u.at = p.at and u.dispatcher = p.dispatcher) as targets
from lease
full join pulse p on p.dispatcher = lease.id
order by lease.started_at, p.at desc, 1
