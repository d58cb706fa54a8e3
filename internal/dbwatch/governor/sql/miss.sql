-- Notes that budget $1, at revision $2, may have missed a query of role $3 and application $4 whose text was cut.
insert into sluice.budget_misses
select name, match, pg_size_bytes(current_setting('track_activity_query_size')), now(), $3, $4
from sluice.budgets where name = $1 and revision = $2 for key share skip locked
on conflict (budget) do update
set (match, query_size, at, role, application_name) = (excluded.match, excluded.query_size, excluded.at, excluded.role, excluded.application_name)
