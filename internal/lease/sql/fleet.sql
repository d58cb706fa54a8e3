-- Whether any lease is to be recovered, the time until the next one could expire, and how many are live.
-- Then the next low-water mark in place of $1 and $2: see sluice.leases.
select
    count(*) filter (where expires_at <= statement_timestamp()) > 0,
    coalesce(min(expires_at) filter (where expires_at > statement_timestamp()) - statement_timestamp(), '1 hour'),
    count(*) filter (where expires_at > statement_timestamp()),
    coalesce((select epoch from sluice.current_epoch), ''), least(min(nullif(expires_at, '-infinity')), now())
from sluice.leases($1, $2)
