-- What to XOR with a job's number to get the start of its id, or the reverse. Jobs with a nonce of version 4 show their number.
create or replace function sluice.id_mask(nonce uuid, key bytea) returns bigint
language sql immutable
return case
    when get_bit(uuid_send(nonce), 55) = 0 then 0
    else ('x' || encode(substr(sha256(key || uuid_send(nonce)), 1, 8), 'hex'))::bit(64)::bigint
end;
