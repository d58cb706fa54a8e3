-- Takes the present slot of the length $1, unless another dispatcher has it. Returns it if so, and the time until the next.
with present as materialized (
    select date_bin($1::interval, now(), timestamptz 'epoch') as slot
), taken as (
    insert into sluice.censuses (slot) select slot from present on conflict do nothing returning slot
)
select (select slot from taken), slot + $1 - now() from present
