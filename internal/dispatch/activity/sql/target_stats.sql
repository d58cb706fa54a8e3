-- For each of the targets $1: its dead jobs, up to $2 and from the newest back, and its attempts of the last hour.
select name, (
    select count(*) from (select from sluice.finished where target = name and state = 'dead' order by job_id + 0 desc limit $2) dead
), hour.*
from sluice.targets, lateral (
    select coalesce(sum(succeeded), 0)::bigint, coalesce(sum(failed), 0)::bigint, jsonb_agg(durations)
    from sluice.target_tallies
    where target = name and incarnation = last_orphan and period > now() - interval '1 hour'
) hour
where name = any ($1)
