-- A job's url without the space around it and with its host in ASCII. Its user name and password move to the headers,
-- whose values are never shown. The rest is kept as written, and is percent-encoded when it is sent.
create or replace function sluice.plain_url(inout url text, inout headers jsonb, out fault text)
language plpgsql stable as $$
declare
    -- Up to the //, the user name, the password, the host, and the rest.
    part  text[];
    login bytea;
    -- White space, and the invisible marks that come along with copied text.
    padding constant text := '[ \t\r\n'
        || case getdatabaseencoding() when 'UTF8' then '\u00a0\u2000-\u200b\u200e\u200f\u2028-\u202f\u3000\ufeff' else '' end || ']+';
begin
    if octet_length(url) > 8192 then
        fault := sluice.url_fault(url);
        return;
    end if;
    url := regexp_replace(url, '^' || padding || '|' || padding || '$', '', 'g');
    part := regexp_match(url, '^((?:[^/?#]*:)?//)(?:([^/?#:]*)(?::([^/?#]*))?@)?([^/?#:@]*)(.*)$');
    if part is null then
        return;
    end if;
    if part[4] ~ '[^\u0001-\u007f]' then
        part[4] := sluice.ascii_host(part[4]);
    end if;
    url := part[1] || part[4] || part[5];
    fault := case
        when url is null then 'url: has a host name that is not valid, or that SQL can''t convert; give its xn-- form'
        when part[2] ~* '%3a' then 'url: has a colon in its user name, which Basic authentication can''t carry'
        -- Browsers end the host there, so the application may have checked another one.
        when strpos(concat(part[2], part[3]), chr(92)) > 0 then 'url: has a backslash before its host; write %5C'
        when part[4] not like '[%' and part[5] ~ '^:[0-9]*[^0-9/?#].*@' then 'url: seems to have a /, ? or # in its password; write %2F, %3F or %23'
        else sluice.url_fault(concat(part[2], ':', part[3]))
    end;
    if fault is not null or concat(part[2], part[3]) = '' or jsonb_typeof(headers) <> 'object' then
        return;
    end if;
    if exists (select from jsonb_object_keys(headers) name where lower(name collate "C") = 'authorization') then
        fault := 'url: has a user name or password, and headers has Authorization; give one of them';
        return;
    end if;
    select string_agg(case when length(piece[1]) = 3 then decode(substr(piece[1], 2), 'hex') else convert_to(piece[1], 'UTF8') end, '' order by n)
    into login
    from regexp_matches(concat(part[2], ':', part[3]), '%..|.', 'g') with ordinality p (piece, n);
    headers := coalesce(headers, '{}') || jsonb_build_object('Authorization', 'Basic ' || replace(encode(login, 'base64'), chr(10), ''));
end $$;
