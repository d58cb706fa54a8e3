-- A census that knows no ranges, with counts that stop at $1. A skip scan of the claim index finds the targets.
with recursive waiting (target) as (
    select chr(127) collate "C"
    union all
    select (select q.target from sluice.queue q where owner is null and q.target < waiting.target order by q.target desc limit 1)
    from waiting where target is not null
)
select now(), coalesce(jsonb_object_agg(target, jsonb_build_object(
    'ready', ready.jobs, 'scheduled', later.jobs, 'oldest', date_part('epoch', now() - ready.oldest))), '{}')
from (select target from waiting where target <> chr(127)) t,
lateral (
    select count(*) as jobs, min(due_at) as oldest
    from (select due_at from sluice.queue where owner is null and target = t.target and due_at <= now() limit $1) due
) ready,
lateral (
    select count(*) as jobs from (select from sluice.queue where owner is null and target = t.target and due_at > now() limit $1) not_due
) later
