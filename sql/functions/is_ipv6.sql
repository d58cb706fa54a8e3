-- Whether the text is an IPv6 address.
-- The pattern refuses what inet alone lets pass: IPv4, whole or cut short, and a colon at the end.
create or replace function sluice.is_ipv6(address text) returns boolean
language plpgsql immutable as $$
begin
    return address ~ '(::|:[0-9a-f]+|:[0-9]+(\.[0-9]+){3})$' and address::inet is not null;
exception when invalid_text_representation then
    return false;
end $$;
