-- Gives jobs $2 back to the queue. The fence and the parameters are as in finish.sql, but for two. $4 is the microseconds
-- until a job is due, or null for one that keeps its place. $14 marks the attempts that count as failures.
-- A job that was canceled meanwhile ends here.
with back as (
    update sluice.queue
    set owner = null, claim = null, claimed_at = null,
        (due_at, failures, lapses) = (
            select coalesce(statement_timestamp() + ($4::bigint[])[n] * interval '1 microsecond', due_at),
                failures + ($14::boolean[])[n]::int,
                case when ($14::boolean[])[n] then 0 else lapses end
            from width_bucket(job_id, $2::bigint[]) n
        )
    where job_id = any ($2)
      and (owner, claim) is not distinct from ($1::bigint, ($3::bigint[])[width_bucket(job_id, $2)])
    returning width_bucket(job_id, $2) as n, job_id, canceled, queue as job
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, status, interrupted, error, response, truncated, url, location)
    select job_id, statement_timestamp() - age_us * interval '1 microsecond', duration_us, number,
        nullif(status, 0), not failed, nullif(error, ''), substring(response for 4096), truncated or length(response) > 4096 is true,
        nullif(url, ''), nullif(location, '')
    from unnest($2, $5::int[], $6::bigint[], $7::bigint[], $8::smallint[], $9::text[], $10::bytea[], $11::boolean[], $12::text[], $13::text[], $14)
        with ordinality o (job_id, number, age_us, duration_us, status, error, response, truncated, url, location, failed, n)
    where number > 0 and (n::int in (select n from back)) is true
)
select case when canceled then sluice.end_jobs(array_agg(job_id), 'canceled') else sluice.announce(array_agg(job), tried) end
from (select *, ($5::int[])[n] > 0 as tried from back) given_back
group by canceled, tried
