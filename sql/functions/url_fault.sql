-- Why a job may not have this URL, or null. The message never quotes the URL, which may hold a secret.
create or replace function sluice.url_fault(url text) returns text
language plpgsql immutable as $$
begin
    return case
        when url = '' then 'url: is empty'
        when octet_length(url) > 8192 then 'url: is longer than 8192 bytes'
        when url ~ '[\u0001-\u001f\u007f]' then 'url: has a control character; percent-encode it'
        when url ~ '%(?![0-9a-fA-F]{2})' then 'url: has a % without two hex digits after it; write %25'
        -- store_jobs has taken them out by now.
        when url ~ '^([^/?#]*:)?//[^/?#]*@' then 'url: has a user name or password; send an Authorization header instead'
    end;
end $$;
