-- The IDNA form of a host name, or null if it can't be sure of it. PostgreSQL lacks IDNA's table, so this takes the
-- letters and marks for which lower case in NFKC gives the same. A test holds it to the library that the API uses.
create or replace function sluice.ascii_host(host text) returns text
language plpgsql stable as $$
begin
    if length(host) > 255 or getdatabaseencoding() <> 'UTF8'
        -- IDNA has its own rules for these, or their rules differ between versions of Unicode.
        or host ~ '[\u03f2\u13a0-\u13fd\u1e9e\ua720-\ua7ff\uab30-\uabbf\U00010000-\U0001ffff]' then
        return null;
    end if;
    -- A capital sigma is never the final one, and an ideographic full stop is a dot.
    host := translate(normalize(host, nfkc), chr(931) || chr(12290), chr(963) || '.');
    host := normalize(lower(host collate "und-x-icu"), nfkc);
    if host collate "und-x-icu" !~ '^[[:alnum:]._\u0900-\u0eff\u1000-\u109f-]+$' or host ~ '[\u115f\u1160\u1c80-\u1c88\u1f80-\u1fff]' then
        return null;
    end if;
    return (select string_agg(sluice.punycode(label), '.' order by n) from string_to_table(host, '.') with ordinality l (label, n));
exception when undefined_object then
    -- The server was built without ICU.
    return null;
end $$;
