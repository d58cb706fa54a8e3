-- The bytes and the content type that the arguments of sluice.enqueue or sluice.publish stand for.
create or replace function sluice.body_of(body anyelement, inout bytes bytea, inout content_type text)
language plpgsql stable as $$
declare
    body_type constant regtype := pg_typeof(body);
    body_text text;
    max_body  bigint;
    cause     text;
begin
    -- The cast of another type to text may be the caller's own code, which must not run as our owner.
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
end $$;
