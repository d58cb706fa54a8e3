-- Deletes the first jobs that finished from $2 to before $3: dead ones if $1, and otherwise the others. It stops with
-- the job that brings it to $4 rows, of which 2,000 bytes of a large value are one. Returns the count of jobs,
-- whether it stopped for that, when the last one finished, and when the first one did that it had to leave.
--
-- A job belongs to whoever locks its row in finished. OFFSET 0 keeps each lateral a look-up by key.
with batch as materialized (
    select * from (
        -- Each job is repeated by its weight, so that LIMIT ends the scan. A running sum would read on.
        select *, generate_series(1, weight) as unit from (
            select f.ctid as finished, f.job_id, f.finished_at, j.ctid as job, k.ctid as key, a.ctids as attempts,
                2 + f.pieces + coalesce(j.pieces, 0) + coalesce(a.pieces, 0) as weight
            from (
                select ctid, job_id, finished_at, coalesce(pg_column_size(response), 0) / 2000 as pieces
                from sluice.finished
                where (state = 'dead') = $1 and finished_at >= $2 and finished_at < $3
                order by finished_at
                for update skip locked
            ) f
            left join lateral (
                select ctid, target, idempotency_key, (pg_column_size(body) + coalesce(pg_column_size(headers), 0) + case
                    -- An event's body counts with the last of its jobs.
                    when event_id is null then 0
                    when (select true from sluice.jobs later where event_id = job.event_id and event_id > 0 and id + 0 > job.id limit 1) then 0
                    else coalesce((select pg_column_size(body) from sluice.events where id = job.event_id), 0)
                end) / 2000 as pieces
                from sluice.jobs job where id = f.job_id offset 0
            ) j on true
            left join lateral (
                select ctid from sluice.idempotency_keys
                where j.idempotency_key is not null and target = j.target and key = j.idempotency_key and job_id = f.job_id offset 0
            ) k on true
            left join lateral (
                select array_agg(ctid) as ctids, sum(1 + coalesce(pg_column_size(response), 0) / 2000) as pieces
                from sluice.attempts where job_id = f.job_id
            ) a on true
            -- An application's open transaction may be freeing the key, and may yet roll back.
            where k.ctid is null or exists (select from sluice.idempotency_keys where ctid = k.ctid for update skip locked)
        ) weighed
        limit $4
    ) units
    where unit = 1
), finished as (
    delete from sluice.finished where ctid = any (array(select finished from batch))
), jobs as (
    delete from sluice.jobs where ctid = any (array(select job from batch))
    returning event_id
), attempts as (
    delete from sluice.attempts where ctid = any (array(select unnest(attempts) from batch))
), keys as (
    delete from sluice.idempotency_keys where ctid = any (array(select key from batch where key is not null))
), total as (
    select count(*) as jobs, coalesce(sum(weight), 0) >= $4 as filled, max(finished_at) as last from batch
)
select jobs, filled, last, (
    select finished_at from sluice.finished
    where (state = 'dead') = $1 and finished_at >= $2 and finished_at < case when filled then last else $3 end
      and (job_id in (select job_id from batch)) is not true
    order by finished_at
    limit 1
), sluice.release_events(array(select distinct event_id from jobs))
from total
