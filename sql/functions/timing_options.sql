-- The options that the arguments of sluice.enqueue or sluice.publish stand for, as a batch of one.
create or replace function sluice.timing_options(
    expires_in interval, expires_at timestamptz, timeout interval, debounce_key text, debounce_max interval, out options jsonb[]
)
language plpgsql stable as $$
begin
    if expires_at not between '1970-01-01Z' and '9999-01-01Z' then
        raise using errcode = '22023', message = 'expires_at: must be in the years 1970 to 9998';
    end if;
    -- The bounds only keep the text readable. sluice.timing_fault refuses what is near them.
    select array[jsonb_strip_nulls(
        jsonb_object_agg(field, case when span is not null then trim_scale(greatest(0, least(extract(epoch from span), 1e9))) || 's' end)
        || jsonb_build_object('debounce_key', debounce_key, 'expires_at', to_char(expires_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')))]
    into options
    from (values ('expires_in', expires_in), ('timeout', timeout), ('debounce_max', debounce_max)) spans (field, span);
end $$;
