-- Stores a dispatcher's stats, and its busiest targets if it has any. Deletes the old rows of both kinds, from the
-- low-water marks @pruned_stats and @pruned_use, and returns the next marks.
with stored as (
    insert into sluice.pulses (at, dispatcher, span, oldest_due, oldest_target, claims, claimed, claim_us,
        succeeded, retried, died, interrupted, mean_delay_us, open, max_open, host, version)
    values (now(), @owner, @span, @oldest_due, nullif(@oldest_target, ''), @claims, @claimed, @claim_us,
        @succeeded, @retried, @died, @interrupted, @mean_delay_us, @open, @max_open, @host, @version)
), expired as materialized (
    select ctid, at from sluice.pulses where at >= @pruned_stats and at < now() - interval '24 hours'
    order by at limit 1000 for update skip locked
), gone as (
    delete from sluice.pulses where ctid = any (array(select ctid from expired))
), used as (
    insert into sluice.target_use (at, dispatcher, targets) select now(), @owner, @busiest where @busiest::jsonb <> '{}'
), forgotten as (
    delete from sluice.target_use where ctid = any (array(
        select ctid from sluice.target_use where at >= @pruned_use and at < now() - interval '1 minute' for update skip locked))
)
select case when count(*) = 1000 then max(at) else now() - interval '24 hours' end, now() - interval '1 minute' from expired
