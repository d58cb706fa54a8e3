-- Whether one of these canceled jobs is with a dispatcher that may yet start it.
create or replace function sluice.cancels_pending(job_ids bigint[]) returns boolean
language sql volatile
return exists (
    select from sluice.queue q
    where q.job_id = any (job_ids) and q.canceled and not q.cancel_heeded
      -- As a join, this could be planned on the index of owners.
      and (exists (select from sluice.dispatchers d where d.id = q.owner and d.expires_at > clock_timestamp())) is true
);
