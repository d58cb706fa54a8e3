-- Stores those of the periods $1, $2 and $4 and the body limit $3 that are not null, and audits what that changes.
with changed as (
    select array_remove(array[
        case when $1::interval is distinct from retention and $1 is not null then 'SLUICE_RETENTION' end,
        case when $2::interval is distinct from dead_retention and $2 is not null then 'SLUICE_DEAD_RETENTION' end,
        case when $3::bigint <> max_body then 'SLUICE_MAX_BODY' end,
        case when $4::interval <> audit_retention then 'SLUICE_AUDIT_RETENTION' end], null) as fields
    from sluice.settings where only_row
), audited as (
    insert into sluice.audit (actor, action, kind, name, fields)
    select 'a process''s variables', 'update', 'settings', '', fields from changed where fields <> '{}'
)
update sluice.settings
set retention = coalesce($1, retention), dead_retention = coalesce($2, dead_retention), stated_max_body = coalesce($3, stated_max_body),
    audit_retention = coalesce($4, audit_retention)
where only_row and ((select fields <> '{}' from changed) or stated_max_body is distinct from coalesce($3, stated_max_body))
