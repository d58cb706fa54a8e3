-- Leaves the jobs that @owner still has under these claims to be finished later, within @waits_us, in the manner of finish.sql.
-- One that was canceled meanwhile, or whose target was deleted, ends here.
with parked as (
    update sluice.queue
    set owner = -owner, lapses = 0, debounce_key = null,
        (claimed_at, alarm) = (
            select statement_timestamp() - (@ages_us::bigint[])[n] * interval '1 microsecond',
                statement_timestamp() + (@waits_us::bigint[])[n] * interval '1 microsecond'
            from width_bucket(job_id, @job_ids::bigint[]) n
        )
    where job_id = any (@job_ids)
      and (owner, claim) is not distinct from (@owner::bigint, (@claims::bigint[])[width_bucket(job_id, @job_ids)])
    returning width_bucket(job_id, @job_ids) as n, job_id, claimed_at, queue as job,
        canceled or (job_id <= (select last_orphan from sluice.targets where name = queue.target)) is true as canceled
), attempt as (
    insert into sluice.attempts (job_id, started_at, duration_us, number, status, interrupted, truncated, url)
    select job_id, claimed_at, (@durations_us::bigint[])[n], (@numbers::int[])[n], 202, false, false, (@urls::text[])[n] from parked
)
select sluice.announce(array_agg(job) filter (where not canceled), unmoved => true),
    sluice.end_jobs(array_agg(job_id) filter (where canceled), 'canceled')
from parked
