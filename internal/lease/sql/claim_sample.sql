-- Claims one job at random from the first due ones in these ranges of a key. It prefers those that have failed least.
with sample as materialized (
    select q.ctid
    from unnest(@priorities::smallint[], @first_dues::timestamptz[], @first_jobs::bigint[], @last_dues::timestamptz[])
        r (priority, first_due, first_job, last_due),
    lateral (
        select ctid, failures from sluice.queue
        where owner is null and target = @target and key = @key and priority = r.priority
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
      and exists (select from sluice.dispatchers where id = @owner and expires_at > statement_timestamp() and first_claim <= @claim)
    for update skip locked
)
update sluice.queue
set owner = @owner, claim = @claim, claimed_at = statement_timestamp()
where ctid = any (array(select ctid from picked))
returning @place::bigint, job_id, failures, body_size, due_at
