-- Follows uses.sql. Something that stays, and names one of the targets $1, which owner $3 now drops.
-- Of the targets $2, which it dropped earlier, only its own uses count: it can't mend the others.
select target, kind, name, field
from uses
where not retiring and (target = any ($1::text[]) or target = any ($2::text[]) and owner = $3)
order by target collate "C", kind, name, field
limit 1
