-- The newest version of each target's ledger. Read backwards, the first index entry is the live one.
select name, newest.*
from unnest($1::text[]) name,
lateral (select version, holders, outage, last_start from sluice.shares where target = name order by version desc limit 1) newest
