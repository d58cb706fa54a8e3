-- All that is set up to send jobs to a target. The caller adds a query. name > '' lets both tables be read by index.
with uses (target, kind, name, field, owner, retiring) as not materialized (
    select settings ->> field, 'target', name, field, owner, retired_at is not null
    from sluice.targets, unnest('{on_success, on_dead, on_disable}'::text[]) field
    where name > '' and not deleted and settings ->> field is not null
    union all
    select lower(used.target collate "C"), 'schedule', name, field, owner, false
    from sluice.schedules s,
    lateral (values ('job.target', s.target), ('job.on_success', s.on_success), ('job.on_dead', s.on_dead)) used (field, target)
    where name > '' and used.target is not null
)
