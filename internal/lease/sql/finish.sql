-- Ends jobs $2 in the states $4, if dispatcher $1 still has them under the claims $3.
-- $5..$10 are the attempts; number 0 is none. $2 is sorted, so rows are locked in order,
-- and width_bucket finds a job's place in it by binary search.
--
-- There is no join, and "is not distinct from" can't use the index on owner:
-- the primary key is the only way in, whatever the statistics say.
with gone as (
    delete from sluice.queue
    where job_id = any ($2::bigint[])
      and (owner, claim) is not distinct from ($1::bigint, ($3::bigint[])[width_bucket(job_id, $2)])
    returning width_bucket(job_id, $2) as n
), outcome as materialized (
    select *
    from unnest($2, $4::text[], $5::int[], $6::bigint[], $7::bigint[], $8::smallint[], $9::text[], $10::bytea[])
        with ordinality o (job_id, state, number, age_us, duration_us, status, error, response, n)
    where (n::int in (select n from gone)) is true
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, status, interrupted, error, response)
    select job_id, statement_timestamp() - age_us * interval '1 microsecond', duration_us, number,
        nullif(status, 0), false, nullif(error, ''), response
    from outcome where number > 0
), finished as (
    insert into sluice.finished (job_id, finished_at, state)
    select job_id, statement_timestamp(), state from outcome
)
select sluice.free_keys(array_agg(job_id)) from outcome where state = 'canceled' having count(*) > 0
