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
    on_dead         text default null,
    expires_in      interval default null,
    expires_at      timestamptz default null,
    timeout         interval default null,
    debounce_key    text default null,
    debounce_max    interval default null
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
    options   jsonb[];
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

    if num_nonnulls(expires_in, expires_at, timeout, debounce_key, debounce_max) > 0 then
        if expires_at not between '1970-01-01Z' and '9999-01-01Z' then
            raise using errcode = '22023', message = 'expires_at: must be in the years 1970 to 9998';
        end if;
        -- The bounds only keep the text readable. sluice.timing_fault refuses what is near them.
        select array[jsonb_strip_nulls(
            jsonb_object_agg(field, case when span is not null then trim_scale(greatest(0, least(extract(epoch from span), 1e9))) || 's' end)
            || jsonb_build_object('debounce_key', debounce_key, 'expires_at', to_char(expires_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')))]
        into options
        from (values ('expires_in', expires_in), ('timeout', timeout), ('debounce_max', debounce_max)) spans (field, span);
    end if;

    perform sluice.wake_at_commit();
    return (select sluice.job_ref(ids[1], nonces[1], id_key) from sluice.store_jobs(
        array[target], array[url], array[method], array[nullif(headers, 'null')], array[content_type], array[bytes],
        array[delay], array[run_at], array[priority], array[key], array[idempotency_key],
        array[max_attempts], array[parent], null, array[on_success], array[on_dead], options));
end $$;
