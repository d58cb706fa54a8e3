-- A job's public id.
-- For many jobs, pass the key as a subquery: it is read once, and the call is inlined.
create or replace function sluice.job_ref(id bigint, nonce uuid, key bytea) returns text
language sql immutable
return 'job_' || encode(int8send(id # sluice.id_mask(nonce, key)) || uuid_send(nonce), 'hex');

-- The same for one job.
create or replace function sluice.job_ref(id bigint, nonce uuid) returns text
language sql stable
return sluice.job_ref(id, nonce, (select k.key from sluice.id_key k where k.only_row));
