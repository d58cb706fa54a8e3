-- Gives each unknown period its default, if nothing shows a longer one, and every dispatcher of the last ten minutes would have
-- stored a period of its own. Those that wouldn't leave the version out of their pulses.
with safe as materialized (
    select dead, by_default from sluice.periods
    where period is null and not outlived
      and (select bool_and(version is not null) from sluice.pulses where at > now() - interval '10 minutes')
)
update sluice.settings
set retention = coalesce(retention, (select by_default from safe where not dead)),
    dead_retention = coalesce(dead_retention, (select by_default from safe where dead))
where only_row and exists (select from safe)
