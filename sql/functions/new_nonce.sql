-- A random UUID of version 8. The version marks a job whose number is masked.
create or replace function sluice.new_nonce() returns uuid
language sql volatile
return encode(set_bit(set_bit(uuid_send(gen_random_uuid()), 54, 0), 55, 1), 'hex')::uuid;
