-- Another target, and a schedule, that are set up to send jobs to target $1. name > '' lets both tables be read by index.
select
    (select min(name) from sluice.targets
     where name > '' and name <> $1 and not deleted and $1 in (settings ->> 'on_success', settings ->> 'on_dead', settings ->> 'on_disable')),
    (select min(name) from sluice.schedules
     where name > '' and $1 in (lower(target collate "C"), lower(on_success collate "C"), lower(on_dead collate "C")))
