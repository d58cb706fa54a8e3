-- The newest census, or null in place of its targets if it is old and no dispatcher will take another.
select coalesce(at, now()), case
    when at > now() - interval '10 seconds' or exists (select from sluice.live_dispatchers() where knows >= 11 and started_at < at) then targets
end
from (select) one left join (
    select at, targets from sluice.censuses where slot > now() - interval '2 minutes' and at is not null order by slot desc limit 1
) newest on true
