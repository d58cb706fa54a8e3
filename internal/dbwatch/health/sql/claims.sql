-- The claims of the newest pulses of dispatchers that are not silent, and of a few from each of ten earlier times, up to a day ago.
with pulse as (
    select true as recent, (p).*
    from (
        select p, first_value(sluice.silent_at(p)) over (partition by (p).dispatcher order by (p).at desc) as silent_at
        from (select p from sluice.pulses p where at > now() - interval '2 minutes' and at <= now() order by at desc limit 200) newest
    ) reported
    where silent_at >= now()
    union
    select false, earlier.*
    from generate_series(1, 10) n, lateral (
        select * from sluice.pulses
        where at >= now() - least(interval '2 minutes' * 2 ^ n, interval '23 hours') and at <= now() - interval '2 minutes'
        order by at limit 8
    ) earlier
)
select recent, claim_us * interval '1 microsecond' as took, claimed::float8 / claims as jobs
from pulse
where claims > 0 and claim_us is not null
order by at desc
