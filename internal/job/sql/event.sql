-- The event whose public id is made of $1 and the nonce $2, if its topic is like any of $3.
select id, topic, nullif(tenant, ''), idempotency_key, created_at from sluice.events
where id = (select $1::bigint # sluice.id_mask($2::uuid, key) from sluice.id_key where only_row) and nonce = $2
  and topic like any ($3)
