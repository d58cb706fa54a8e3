-- Cancels those of the jobs $1 that are unfinished, and counts them, also in the audit entry $2. One that has an owner is only marked, since its
-- request may be open: whatever ends that claim ends the job. Its owner is told, in case it has yet to start, and its id is returned.
with held as materialized (
    select job_id, owner, canceled from sluice.queue where job_id = any ($1) order by job_id for update
), marked as (
    update sluice.queue set canceled = true where job_id = any (array(select job_id from held where owner is not null))
    returning job_id, target, key
), told as (
    insert into sluice.marks (kind, job_id, target, key, until)
    select 'cancel', job_id, target, key, now() + interval '1 minute' from marked
), noted as (
    update sluice.jobs
    set history = sluice.with_event(history, 'cancel', (select sluice.job_state(null, owner, due_at) from sluice.queue where job_id = id), null, null)
    where id = any (array(select job_id from held where not canceled))
)
select count(*), array_agg(job_id) filter (where owner is not null), sluice.end_jobs(array_agg(job_id) filter (where owner is null), 'canceled'),
    sluice.audit_jobs($2, count(*))
from held
