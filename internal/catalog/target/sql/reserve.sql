-- Gives a tombstone and a ledger to each of the names $1 that has never been used.
with made as (
    insert into sluice.targets (name, deleted) select unnest($1::text[]), true
    on conflict do nothing
    returning name
)
insert into sluice.shares (target) select name from made
