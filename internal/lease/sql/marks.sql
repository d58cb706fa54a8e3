-- The marks of the targets $1 that still count.
select json_agg(m)
from unnest($1::text[]) name, unnest('{target hold, key hold, rate}'::text[]) wanted,
lateral (select * from sluice.marks where target = name and kind = wanted and until > now() offset 0) m
