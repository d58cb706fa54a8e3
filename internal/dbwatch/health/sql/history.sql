-- The first sample within each of the spans $1, oldest first.
select distinct on (slot) sample.*
from unnest($1::interval[]) span,
    lateral (select * from sluice.samples where slot >= now() - span and slot <= now() order by slot limit 1) sample
order by slot
