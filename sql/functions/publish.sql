-- Publishes one event in the caller's transaction, and returns its id. See docs/reference/events.md.
create or replace function sluice.publish(
    topic           text default null,
    tenant          text default null,
    body            anycompatible default null::text,
    body_bytes      bytea default null,
    content_type    text default null,
    delay           interval default null,
    run_at          timestamptz default null,
    priority        bigint default null,
    key             text default null,
    idempotency_key text default null,
    expires_in      interval default null,
    expires_at      timestamptz default null,
    debounce_key    text default null,
    debounce_max    interval default null
) returns text
language plpgsql
security definer
set search_path = pg_catalog, pg_temp
as $$
declare
    content constant record := sluice.body_of(body, body_bytes, content_type);
    options jsonb[];
begin
    if num_nonnulls(expires_in, expires_at, debounce_key, debounce_max) > 0 then
        options := sluice.timing_options(expires_in, expires_at, null, debounce_key, debounce_max);
    end if;
    perform sluice.wake_at_commit();
    return (select sluice.public_event_id(ids[1], nonces[1], id_key) from sluice.store_events(
        array[topic], array[tenant], array[content.content_type], array[content.bytes], array[delay], array[run_at],
        array[priority], array[key], array[idempotency_key], options));
end $$;
