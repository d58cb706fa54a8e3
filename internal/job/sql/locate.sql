-- The number of the job whose public id is made of $1 and the nonce $2, if its target is like any of $3.
select id from sluice.jobs
where id = (select $1::bigint # sluice.id_mask($2::uuid, key) from sluice.id_key where only_row) and nonce = $2
  and target like any ($3)
