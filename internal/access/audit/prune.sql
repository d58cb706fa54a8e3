-- Deletes up to $2 expired entries, from the low-water mark $1. Returns the next mark, and their count.
with gone as (
    delete from sluice.audit where ctid = any (array(
        select ctid from sluice.audit
        where at >= $1 and at < now() - (select audit_retention from sluice.settings where only_row)
        order by at limit $2 for update skip locked))
    returning at
)
select coalesce(max(at), $1), count(*) from gone
