-- Locks schedule $1, or makes a blank one and a timer for it. It counts a row only if it made one.
with made as (
    insert into sluice.schedules (name) values ($1)
    on conflict (name) do update set owner = null where false
    returning name
)
insert into sluice.timers (schedule) select name from made
