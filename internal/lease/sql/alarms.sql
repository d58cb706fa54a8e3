-- The first $4 rows whose alarms lie from the position $1, $2 through the time $3, and have gone off. Then the next alarm, if that
-- comes within 10 s. A last row has no job, and the time up to which there is none.
(
    select alarm, job_id, target, coalesce(debounce_key, ''), true
    from sluice.queue
    where alarm is not null and (alarm, job_id) >= ($1, $2) and alarm <= least($3, now())
    order by alarm, job_id
    limit $4
)
union all
select coalesce((
    select alarm from sluice.queue
    where alarm is not null and alarm >= greatest($1, now() + interval '1 microsecond') and alarm <= least($3, now() + interval '10 seconds')
    order by alarm
    limit 1
), greatest($1, now() + interval '10 seconds')), 0, '', '', false
