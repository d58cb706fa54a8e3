-- Cancels those of the jobs $1 that are unfinished, and counts them, also in the audit entry $2. One that has an owner is only marked, since its
-- request may be open: whatever ends that claim ends the job. Its owner is told, in case it has yet to start, and its id is returned.
-- One that is being finished later ends at once, and its target's leader is told that its slot is free.
with held as materialized (
    select job_id, owner, claim, target, key, canceled from sluice.queue where job_id = any ($1) order by job_id for update
), marked as (
    update sluice.queue set canceled = true where job_id = any (array(select job_id from held where owner > 0))
    returning job_id, target, key
), told as (
    insert into sluice.marks (kind, job_id, claim, target, key, until)
    select 'cancel', job_id, null, target, key, now() + interval '1 minute' from marked
    union all
    select 'settled', job_id, claim, target, key, now() + interval '1 minute' from held where owner < 0
), noted as (
    update sluice.jobs
    set history = sluice.with_event(history, 'cancel', (select sluice.job_state(null, owner, due_at) from sluice.queue where job_id = id), null, null)
    where id = any (array(select job_id from held where not canceled))
)
select count(*), array_agg(job_id) filter (where owner > 0),
    sluice.end_jobs(array_agg(job_id) filter (where coalesce(owner, -1) < 0), 'canceled'), sluice.audit_jobs($2, count(*))
from held
