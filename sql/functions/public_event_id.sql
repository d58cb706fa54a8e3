-- An event's public id, which is made as a job's is.
create or replace function sluice.public_event_id(id bigint, nonce uuid, key bytea) returns text
language sql immutable
return 'evt' || substr(sluice.job_ref(id, nonce, key), 4);
