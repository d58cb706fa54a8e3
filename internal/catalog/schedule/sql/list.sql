-- Up to $2 schedules after the name $1 that are like any of $4, and no more once they pass $3 bytes. The last column says whether another follows.
select name, cron, timezone, shown, coalesce(owner, ''), coalesce(spelling, ''), xid::text,
    next_run_at, last_run_at, last_job, last_error, refused_ticks, refused_since, refused_job, followed
from (
    select *, row_number() over byname as n, lead(true, 1, false) over byname as followed,
        sum(octet_length(shown)) over byname - octet_length(shown) as bytes_before
    from (
        select name, cron, timezone, shown, owner, spelling, xid from sluice.schedules
        where name > $1 and name like any ($4) order by name limit $2::int + 1
    ) page
    window byname as (order by name)
) page,
lateral (select * from sluice.timers where schedule = name order by version desc limit 1) timer
where n <= $2 and bytes_before < $3
order by name
