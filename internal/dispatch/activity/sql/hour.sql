-- The attempts of the last hour, for each target that had any.
select target, succeeded, failed
from (
    select target, incarnation, sum(succeeded)::bigint as succeeded, sum(failed)::bigint as failed
    from (
        select * from sluice.target_tallies where period at time zone 'UTC' > (now() - interval '1 hour') at time zone 'UTC' offset 0
    ) recent
    group by target, incarnation
) sums
where incarnation = (select last_orphan from sluice.targets where name = target)
