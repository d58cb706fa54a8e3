-- Completes, fails or extends ($4) the attempt at job $1 under the lease $2 and the claim $3, and says whether that was still open.
-- $5 is its response. While its request is open there is nothing to extend: the whole time begins with the 202.
with held as materialized (
    select job_id, owner, target from sluice.queue
    where job_id = $1 and (abs(owner) = $2 and claim = $3 and (owner > 0 or alarm > statement_timestamp())) is true
    for update
), extended as (
    update sluice.queue
    set alarm = greatest(alarm, statement_timestamp() + (select sluice.duration(settings ->> 'finish_later') from sluice.targets where name = target))
    where job_id = (select job_id from held where owner < 0 and $4 = 'extend')
    returning queue as job
)
select exists (select from held), sluice.announce(array(select job from extended), unmoved => true),
    (select sluice.settle_attempt(job_id, case when $4 = 'fail' then 'the receiver reported a failure' end, $5)::text from held where $4 <> 'extend')
