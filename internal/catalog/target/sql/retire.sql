-- Has owner $1's targets that are like any of $3 retire, but for those named $2. Returns their names, and of those that already did.
-- Nothing changes for dispatchers, so xid stays.
with missing as materialized (
    select name, retired_at from sluice.targets
    where owner = $1 and (name not in (select unnest($2::text[])) and name like any ($3)) is true
), retired as (
    update sluice.targets set retired_at = now()
    where name = any (array(select name from missing where retired_at is null))
    returning name
)
select array(select name from retired), array(select name from missing where retired_at is not null)
