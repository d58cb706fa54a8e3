-- Why a job may not have these headers, or null. The message never quotes a value, which may be a secret.
create or replace function sluice.headers_fault(headers jsonb) returns text
language plpgsql stable as $$
declare
    header record;
    name   text;
    seen   text[] := '{}';
    size   bigint := 0;
begin
    if jsonb_typeof(headers) <> 'object' then
        return 'headers: must be an object, such as {"X-Tenant": "7"}';
    end if;
    for header in select key, jsonb_typeof(value) as type, value #>> '{}' as value from jsonb_each(headers) loop
        name := lower(header.key collate "C");
        size := size + octet_length(name) + coalesce(octet_length(header.value), 0);
        if size > 16384 then
            return 'headers: are larger than 16 KiB';
        elsif name !~ '^[a-z0-9!#$%&''*+.^_`|~-]+$' then
            return format('headers: %s is not a header name', sluice.quoted(header.key));
        elsif name like 'webhook-%' or name like 'sluice-%' or name in (
            'connection', 'content-length', 'expect', 'host', 'keep-alive', 'proxy-authenticate',
            'proxy-authorization', 'proxy-connection', 'te', 'trailer', 'transfer-encoding', 'upgrade') then
            return format('headers: %s is reserved', sluice.quoted(header.key));
        elsif name = any (seen) then
            return format('headers: %s is given twice', sluice.quoted(header.key));
        elsif header.type <> 'string' then
            return format('headers: the value of %s must be a string', sluice.quoted(header.key));
        elsif header.value ~ '[\u0001-\u0008\u000a-\u001f\u007f]' then
            return format('headers: the value of %s has a line break or a control character', sluice.quoted(header.key));
        end if;
        seen := seen || name;
    end loop;
    return null;
end $$;
