-- Ends the sessions that are stuck inside a transaction of dispatcher $1.
select pg_terminate_backend(pid)
from pg_locks
where locktype = 'advisory' and mode = 'ShareLock' and granted and objsubid = 1
  and (classid::bigint << 32 | objid::bigint) = $1
  and database = (select oid from pg_database where datname = current_database())
