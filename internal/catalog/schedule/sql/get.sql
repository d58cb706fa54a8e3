-- Read backwards, a timer's first index entry is the live one.
select name, cron, timezone, shown, coalesce(owner, ''), coalesce(spelling, ''), xid::text,
    next_run_at, last_run_at, last_job, last_error, refused_ticks, refused_since, refused_job
from sluice.schedules,
lateral (select * from sluice.timers where schedule = name order by version desc limit 1) timer
where name = $1
