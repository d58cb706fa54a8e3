-- Deletes up to $2 expired events that made no job, from the low-water mark $1. Returns the next mark, and their count.
with gone as (
    delete from sluice.events where ctid = any (array(
        select ctid from sluice.events
        where body is null and created_at >= $1 and created_at < now() - (select retention from sluice.settings where only_row)
        order by created_at limit $2 for update skip locked))
    returning created_at
)
select coalesce(max(created_at), $1), count(*) from gone
