-- Locks the secrets of up to $3 targets after the name $2 that are sealed with the key $1, or with none if that is empty.
select name, secret, old_secrets, coalesce(settings -> 'headers', '{}'), coalesce(settings #>> '{tls,key}', ''), sealed
from sluice.targets
where (secret <> '' or sealed is not null) and split_part(coalesce(sealed, ''), ':', 1) collate "C" = $1 and name > $2
order by split_part(coalesce(sealed, ''), ':', 1) collate "C", name
limit $3
for update skip locked
