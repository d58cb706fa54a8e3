-- Ends jobs $2 in the states $4, if dispatcher $1 still has them under the claims $3.
-- $5..$13 are the attempts; number 0 is none. $2 is sorted, so rows are locked in order,
-- and width_bucket finds a job's place in it by binary search.
-- $14 marks the successes that may have a callback.
--
-- There is no join, and "is not distinct from" can't use the index on owner:
-- the primary key is the only way in, whatever the statistics say.
with gone as (
    delete from sluice.queue
    where job_id = any ($2::bigint[])
      and (owner, claim) is not distinct from ($1::bigint, ($3::bigint[])[width_bucket(job_id, $2)])
    returning width_bucket(job_id, $2) as n, canceled
), outcome as materialized (
    select *, case when fate = 'dead' and n in (select n from gone where canceled) then 'canceled' else fate end as state
    from (
        -- In FROM, unnest would copy each array into a store of its own.
        select generate_series(1, cardinality($2)) as n, unnest($2) as job_id, unnest($4::text[]) as fate,
            unnest($5::int[]) as number, unnest($6::bigint[]) as age_us, unnest($7::bigint[]) as duration_us,
            nullif(unnest($8::smallint[]), 0::smallint) as status, nullif(unnest($9::text[]), '') as error,
            unnest($10::bytea[]) as response, unnest($11::boolean[]) as truncated,
            nullif(unnest($12::text[]), '') as url, nullif(unnest($13::text[]), '') as location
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
        filter (where state = 'dead' or state = 'succeeded' and ($14::boolean[])[n]))
from outcome
