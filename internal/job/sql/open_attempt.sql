-- The installation's id_key, and of the job whose public id is made of $1 and the nonce $2: its number, and its lease and claim if it has any.
select k.key, job.id, abs(q.owner), q.claim
from sluice.id_key k, lateral (select $1::bigint # sluice.id_mask($2::uuid, k.key) as id) job
left join lateral (select owner, claim from sluice.queue where job_id = job.id limit 1) q on true
where k.only_row
