-- Claim $2 of dispatcher $1 takes one job at random from the first due ones in the ranges $5..$8 of target $3 and key $4.
-- It prefers those that have failed least.
with sample as materialized (
    select q.ctid
    from unnest($5::smallint[], $6::timestamptz[], $7::bigint[], $8::timestamptz[]) r (priority, first_due, first_job, last_due),
    lateral (
        select ctid, failures from sluice.queue
        where owner is null and target = $3 and key = $4 and priority = r.priority
          and (due_at, job_id) >= (r.first_due, r.first_job) and due_at <= least(r.last_due, statement_timestamp())
        order by due_at, job_id
        limit 2000
    ) q
    order by failures, random()
    limit 1
), picked as materialized (
    -- IS TRUE keeps the planner off the claim index.
    select ctid from sluice.queue
    where ctid = any (array(select ctid from sample)) and (owner is null) is true
      and exists (select from sluice.dispatchers where id = $1 and expires_at > statement_timestamp() and first_claim <= $2)
    for update skip locked
)
update sluice.queue
set owner = $1, claim = $2, claimed_at = statement_timestamp()
where ctid = any (array(select ctid from picked))
returning $9::bigint, job_id, failures, body_size, due_at
