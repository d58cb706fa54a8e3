-- Stores the stats of dispatcher $1, and its targets' use $16 if it has any. Deletes the old rows of both kinds, from the
-- low-water marks $2 and $17, and returns the next marks.
with stored as (
    insert into sluice.pulses (at, dispatcher, span, oldest_due, oldest_target, claims, claimed, claim_us,
        succeeded, retried, died, interrupted, mean_delay_us, open, max_open, host, version)
    values (now(), $1, $3, $4, nullif($5, ''), $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $18, $19)
), expired as materialized (
    select ctid, at from sluice.pulses where at >= $2 and at < now() - interval '24 hours' order by at limit 1000 for update skip locked
), gone as (
    delete from sluice.pulses where ctid = any (array(select ctid from expired))
), used as (
    insert into sluice.target_use (at, dispatcher, targets) select now(), $1, $16 where $16::jsonb <> '{}'
), forgotten as (
    delete from sluice.target_use where ctid = any (array(
        select ctid from sluice.target_use where at >= $17 and at < now() - interval '1 minute' for update skip locked))
)
select case when count(*) = 1000 then max(at) else now() - interval '24 hours' end, now() - interval '1 minute' from expired
