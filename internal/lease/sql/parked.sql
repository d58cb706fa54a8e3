-- The attempts that are being finished later, of each of the targets $1.
select q.target, q.key, q.job_id, q.claim
from unnest($1::text[]) wanted (target), lateral (select * from sluice.queue where target = wanted.target and owner < 0 offset 0) q
