-- Stores the census $2 of slot $1. Deletes the old ones, from the low-water mark $3, and returns the next mark.
with stored as (
    update sluice.censuses set at = now(), targets = $2 where slot = $1
), gone as (
    delete from sluice.censuses where ctid = any (array(
        select ctid from sluice.censuses where slot >= $3 and slot < least($1, now() - interval '2 minutes') for update skip locked))
)
select least($1, now() - interval '2 minutes')
