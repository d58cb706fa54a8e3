-- $2 steps of the length $1, oldest first, of the database if $3 and otherwise of the queue.
-- Steps lie at fixed times, and the last ends far enough back for every busy dispatcher to have reported. So no step changes once it is shown.
with span as materialized (
    select date_bin($1::interval, now() - interval '7 seconds', timestamptz 'epoch') - $2::integer * $1::interval as start,
        date_part('epoch', $1) as seconds
), pulse as (
    -- A dispatcher reports an attempt within 6 seconds, so a longer pulse was idle until its end.
    select date_part('epoch', at - start) / seconds as ends, least(date_part('epoch', p.span), 6) / seconds as length,
        succeeded::float8, (retried + died + interrupted)::float8 as failed, mean_delay_us / 1e6::float8 as delay
    from span, sluice.pulses p
    where not $3::boolean and at >= (select start from span) and at <= now() and mean_delay_us is not null
    offset 0
), sums as materialized (
    -- A pulse that began in the step before owes that one its share, or the chart would beat with the pulses.
    select n, sum(succeeded) as succeeded, sum(failed) as failed, sum((succeeded + failed) * delay) as waited,
        sum(share * succeeded) as owed_succeeded, sum(share * failed) as owed_failed, sum(share * (succeeded + failed) * delay) as owed_waited
    from (select *, floor(ends)::integer as n, greatest(0, 1 - (ends - floor(ends)) / greatest(length, 1e-9)) as share from pulse offset 0) placed
    group by n
), work as materialized (
    select n, sum(succeeded) as succeeded, sum(failed) as failed, sum(waited) as waited
    from (
        select n, succeeded - owed_succeeded as succeeded, failed - owed_failed as failed, waited - owed_waited as waited from sums
        union all
        select n - 1, owed_succeeded, owed_failed, owed_waited from sums
    ) parts
    group by n
), state as materialized (
    select floor(date_part('epoch', slot - start) / seconds)::integer as n,
        max(backlog)::float8 as backlog, date_part('epoch', max(horizon_age)) as horizon_age,
        max(case when $3 then (select sum(value::float8) from jsonb_each(dead_tuples)) end) as dead
    from span, sluice.samples
    where slot >= (select start from span) and slot <= now()
    group by 1
)
select start + (n + 1) * $1 as at, coalesce(succeeded, 0) / seconds as succeeded, coalesce(failed, 0) / seconds as failed,
    waited / nullif(succeeded + failed, 0) as delay, backlog, horizon_age, dead
from span, generate_series(0, $2 - 1) n
left join work using (n)
left join state using (n)
order by n
