-- Ends the jobs that @owner still has under these claims, and records their attempts. Job i is element i of every array.
-- An attempt with the number 0 is none. @calls_back marks the successes that may have a callback.
-- @job_ids is sorted, so rows are locked in order, and width_bucket finds a job's place by binary search.
--
-- There is no join, and "is not distinct from" can't use the index on owner:
-- the primary key is the only way in, whatever the statistics say.
with gone as (
    delete from sluice.queue
    where job_id = any (@job_ids::bigint[])
      and (owner, claim) is not distinct from (@owner::bigint, (@claims::bigint[])[width_bucket(job_id, @job_ids)])
    returning width_bucket(job_id, @job_ids) as n, canceled
), outcome as materialized (
    select *, case when fate = 'dead' and n in (select n from gone where canceled) then 'canceled' else fate end as state
    from (
        -- In FROM, unnest would copy each array into a store of its own.
        select generate_series(1, cardinality(@job_ids)) as n, unnest(@job_ids) as job_id, unnest(@fates::text[]) as fate,
            unnest(@numbers::int[]) as number, unnest(@ages_us::bigint[]) as age_us, unnest(@durations_us::bigint[]) as duration_us,
            nullif(unnest(@statuses::smallint[]), 0::smallint) as status, nullif(unnest(@errors::text[]), '') as error,
            unnest(@responses::bytea[]) as response, unnest(@truncations::boolean[]) as truncated,
            nullif(unnest(@urls::text[]), '') as url, nullif(unnest(@locations::text[]), '') as location
    ) given
    where (n in (select n from gone)) is true
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, status, interrupted, error, response, truncated, url, location)
    select job_id, statement_timestamp() - age_us * interval '1 microsecond', duration_us, number,
        status, false, error, substring(response for 4096), truncated or length(response) > 4096 is true, url, location
    from outcome where number > 0
)
select sluice.finish_jobs(array_agg(job_id), array_agg(state),
    array_agg((job_id, state, number, status, error, response, truncated)::sluice.report)
        filter (where state = 'dead' or state = 'succeeded' and (@calls_back::boolean[])[n]))
from outcome
