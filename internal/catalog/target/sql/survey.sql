-- Follows uses.sql. Each retiring target that has an unfinished job, with one of them, and with null each that is done.
-- Targets $1 were last seen with the jobs $2. COALESCE and CASE keep all but the first look from running unless it is needed.
, running as materialized (
    select target, max(job_id) as job_id from sluice.queue where owner is not null group by target
), retiring as materialized (
    select name, coalesce(
        (select job_id from sluice.queue where job_id = ($2::bigint[])[array_position($1::text[], name)]),
        -- The job that is due last should last longest, and lies far from the dead entries.
        (select job_id from sluice.queue where target = name and owner is null
         order by key desc, priority desc, due_at desc, job_id desc limit 1),
        (select job_id from running where target = name)
    ) as job_id
    from sluice.targets
    where not deleted and retired_at is not null
)
select name, job_id
from retiring
where case when job_id is not null then true else name <> all (array(
    select distinct target from uses
    where not uses.retiring or uses.name = any (array(select name from retiring where job_id is not null))
)) end
