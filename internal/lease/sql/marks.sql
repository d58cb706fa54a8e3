-- The marks that still count, of each of the targets $1 and its kind in $2.
select m.target, m.key, m.kind, m.until, m.empty_at
from unnest($1::text[], $2::text[]) wanted (target, kind),
lateral (select * from sluice.marks where target = wanted.target and kind = wanted.kind and until > now() offset 0) m
