-- Up to $2 of the targets that have jobs and are in the scope $1: a skip scan of jobs_by_target for each of its patterns.
-- It goes backwards, so that it meets each target's newest entry, and not those that retention has left dead.
with recursive span (low, high) as (
    select rtrim(pattern, '*') collate "C", (rtrim(pattern, '*') || case when pattern like '%*' then chr(127) else chr(1) end) collate "C"
    from unnest($1::text[]) pattern
), found (low, target, first) as (
    select low, high, true from span
    union all
    select low, next.target, false
    from found, lateral (select j.target from sluice.jobs j where j.target >= low and j.target < found.target order by j.target desc limit 1) next
)
select array(select distinct target from (select target from found where not first limit $2) few),
    (select count(*) < $2 from (select from found where not first limit $2) few)
