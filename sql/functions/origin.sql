-- scheme:host[:port] of an absolute http or https URL, without a default port. Null for anything else.
create or replace function sluice.origin(url text) returns text
language plpgsql immutable as $$
declare
    part constant text[] := regexp_match(lower(url collate "C"),
        '^(https?)://([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?(?:[/?#]|$)');
    port constant integer := part[3];
begin
    if port not between 1 and 65535 then
        return null;
    end if;
    if part[2] like '[%' then
        if not sluice.is_ipv6(btrim(part[2], '[]')) then
            return null;
        end if;
    end if;
    return part[1] || ':' || part[2]
        || coalesce(':' || nullif(port, case part[1] when 'http' then 80 else 443 end)::text, '');
end $$;
