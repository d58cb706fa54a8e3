-- Lets the idempotency keys of canceled jobs be used again.
create or replace function sluice.free_keys(job_ids bigint[]) returns void
language plpgsql as $$
declare
    job record;
begin
    for job in select id, target, idempotency_key from sluice.jobs where id = any (job_ids) and idempotency_key is not null loop
        delete from sluice.idempotency_keys where target = job.target and key = job.idempotency_key and job_id = job.id;
    end loop;
end $$;
