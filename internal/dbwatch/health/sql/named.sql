-- Follows holders.sql.
select kind, next_xid - position as behind, writes is true as writes, age, coalesce(pid, 0) as pid,
    coalesce(role, '') as role, coalesce(application, '') as application, coalesce(database, '') as database,
    coalesce(state, '') as state, coalesce(query, '') as query, coalesce(name, '') as name,
    coalesce(now() - query_start, '0') as statement_age
from holder, here
order by age desc nulls last, position, writes desc
