-- Stores those of the periods $1 and $2 and the body limit $3 that are not null.
update sluice.settings
set retention = coalesce($1, retention), dead_retention = coalesce($2, dead_retention), stated_max_body = coalesce($3, stated_max_body)
where only_row
  and (retention, dead_retention, stated_max_body) is distinct from (coalesce($1, retention), coalesce($2, dead_retention), coalesce($3, stated_max_body))
