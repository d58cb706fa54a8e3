-- Retires the sealed headers that their schedule no longer has, and deletes those whose target has no job left from their time.
-- last_job is noted a while after the retirement, when every tick that had read the schedule before is long over.
with unused as materialized (
    select id, retired_at, last_job, first_job, target from sluice.sealed_headers h
    where id > 0 and id is distinct from (select (options ->> 'sealed_headers')::bigint from sluice.schedules where name = h.schedule)
    for update skip locked
), retired as (
    update sluice.sealed_headers
    set retired_at = coalesce(retired_at, now()),
        last_job = case when retired_at is not null then coalesce(pg_sequence_last_value('sluice.job_ids'), 0) end
    where id = any (array(select id from unused where last_job is null and (retired_at > now() - interval '10 minutes') is not true))
)
delete from sluice.sealed_headers
where id = any (array(
    select id from unused
    where last_job is not null and (
        select id + 0 from sluice.jobs where target = unused.target and id + 0 between first_job and last_job order by id + 0 desc limit 1
    ) is null))
