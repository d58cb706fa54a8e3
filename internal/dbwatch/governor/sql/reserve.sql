-- Locks budget $1, or makes a blank one. It counts a row only if it made one.
insert into sluice.budgets (name, first_place) values ($1, $2)
on conflict (name) do update set owner = null where false
