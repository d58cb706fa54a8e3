-- Has idle dispatchers told when the caller's transaction commits. It is only a hint, since they poll anyway, and quickly for a while after it.
create or replace function sluice.wake_at_commit() returns void
language plpgsql as $$
declare
    now_ms constant bigint := date_part('epoch', clock_timestamp()) * 1000;
begin
    if abs(now_ms - pg_sequence_last_value('sluice.last_wake')) < 25 then
        return;
    end if;
    perform setval('sluice.last_wake', now_ms);
    -- A transaction that has notified can't be prepared, and fails if a stuck listener has let the queue fill up.
    -- Such transactions also commit one at a time, so the lock ("sluiceWK") lets only one enqueuer be among them.
    if current_setting('max_prepared_transactions') = '0' and pg_notification_queue_usage() < 0.1 then
        if pg_try_advisory_xact_lock(x'736c75696365574b'::bigint) then
            perform pg_notify('sluice_wake', '');
        end if;
    end if;
end $$;
