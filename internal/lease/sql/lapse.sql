-- Marks expired leases as lapsed, for good. Returns all that are still to be
-- recovered, the time until the next one could expire, and how many are live.
with lapsed as (
    update sluice.dispatchers set expires_at = '-infinity'
    where ctid = any (array(
        select ctid from sluice.dispatchers
        where expires_at <= statement_timestamp() and expires_at > '-infinity'
        for update skip locked))
    returning id
)
select
    array(select id from lapsed) || array_agg(id) filter (where expires_at = '-infinity'),
    coalesce(min(expires_at) filter (where expires_at > statement_timestamp()) - statement_timestamp(), '1 hour'),
    count(*) filter (where expires_at > statement_timestamp())
from sluice.dispatchers
