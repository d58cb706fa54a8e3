-- Sets the alarms of jobs to their expiry. The caller has locked their rows, and has debounced those that wait for it.
create or replace function sluice.set_alarms(job_ids bigint[]) returns void
language plpgsql as $$
declare
    changed sluice.queue[];
begin
    with moved as (
        update sluice.queue set alarm = sluice.alarm_for(sluice.expiry_of(job_id))
        where job_id = any (job_ids) and alarm is distinct from sluice.expiry_of(job_id)
        returning queue as job
    )
    select array_agg(job) into changed from moved;
    perform sluice.announce(changed, unmoved => true);
end $$;
