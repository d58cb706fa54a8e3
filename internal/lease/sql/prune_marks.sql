-- Deletes up to $2 marks that ended after the low-water mark $1, in UTC. Returns the next one and the count.
with batch as materialized (
    select ctid, until at time zone 'UTC' as ended from sluice.marks
    where until at time zone 'UTC' >= $1::timestamp and until at time zone 'UTC' < now() at time zone 'UTC'
    order by until at time zone 'UTC'
    limit $2
    for update skip locked
), gone as (
    delete from sluice.marks where ctid = any (array(select ctid from batch))
)
-- The minute is for a mark that commits after it has ended.
select case when count(*) = $2 then max(ended) else now() at time zone 'UTC' - interval '1 minute' end, count(*)
from batch
