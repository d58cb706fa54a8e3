-- Those of the jobs $1 that are not in the queue. Then up to $3 jobs that have finished since $2, if that is given, and the time.
select array(select id from unnest($1::bigint[]) id where not exists (select from sluice.queue where job_id = id offset 0)),
    array(select job_id from sluice.finished where (state = 'dead') = any ('{t,f}'::boolean[]) and finished_at >= $2::timestamptz limit $3),
    now()
