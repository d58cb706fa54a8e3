-- Takes the tombstones that have kept their settings for $1, and starts their wait anew, so that
-- one dispatcher looks at each, once in that time. Returns their names, and the new start.
with expired as (
    update sluice.targets set retired_at = now()
    where ctid = any (array(
        select ctid from sluice.targets where deleted and retired_at <= now() - $1::interval for update skip locked))
    returning name
)
select array(select name from expired), now()
