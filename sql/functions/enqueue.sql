-- Enqueues one job in the caller's transaction, and returns its id. See docs/reference/sql.md.
create or replace function sluice.enqueue(
    target          text default null,
    body            anycompatible default null::text,
    url             text default null,
    body_bytes      bytea default null,
    content_type    text default null,
    method          text default null,
    headers         jsonb default null,
    delay           interval default null,
    run_at          timestamptz default null,
    priority        bigint default null,
    key             text default null,
    idempotency_key text default null,
    max_attempts    bigint default null,
    parent          text default null,
    on_success      text default null,
    on_dead         text default null
) returns text
language plpgsql
security definer
set search_path = pg_catalog, pg_temp
as $$
declare
    body_type constant regtype := pg_typeof(body);
    body_text text;
    bytes     bytea := body_bytes;
    max_body  bigint;
    cause     text;
begin
    -- The cast of another type to text may be the caller's own code, which must not run as this function's owner.
    if body_type <> all ('{text,varchar,bpchar,json,jsonb,boolean,smallint,integer,bigint,numeric}'::regtype[]) then
        raise using errcode = '22023', message = format('body: is of type %s; %s', body_type,
            case when body_type = 'bytea'::regtype then 'pass it as body_bytes' else 'pass text or JSON, such as to_jsonb(value)' end);
    end if;
    body_text := body::text;

    if body_text is not null and bytes is not null then
        raise using errcode = '22023', message = 'body, body_bytes: give one of them, not both';
    elsif body_text is not null then
        if content_type is null and body_type <> all ('{json,jsonb}'::regtype[]) then
            begin
                perform body_text::json;
            exception when data_exception or statement_too_complex then
                get stacked diagnostics cause = pg_exception_detail;
                raise using errcode = '22023', detail = cause,
                    message = 'body: is not JSON; set content_type to send other text';
            end;
        end if;
        bytes := convert_to(body_text, 'UTF8');
        content_type := coalesce(content_type, 'application/json');
    elsif bytes is not null then
        content_type := coalesce(content_type, 'application/octet-stream');
    end if;

    select s.max_body into max_body from sluice.settings s;
    if octet_length(bytes) > max_body then
        raise using errcode = '22023',
            message = format('body: is %s bytes, over the limit of %s (SLUICE_MAX_BODY)', octet_length(bytes), max_body);
    end if;

    perform sluice.wake_at_commit();
    return (select sluice.job_ref(ids[1], nonces[1], id_key) from sluice.store_jobs(
        array[target], array[url], array[method], array[nullif(headers, 'null')], array[content_type], array[bytes],
        array[delay], array[run_at], array[priority], array[key], array[idempotency_key],
        array[max_attempts], array[parent], null, array[on_success], array[on_dead]));
end $$;
