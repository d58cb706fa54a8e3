-- The newest version of each target's ledger. Read backwards, the first index entry is the live one.
select name, newest.version, newest.holders
from unnest($1::text[]) name,
lateral (select version, holders from sluice.shares where target = name order by version desc limit 1) newest
