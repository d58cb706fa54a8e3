-- Ends target $1's outage and its holds.
with unheld as (
    delete from sluice.marks where target = $1 and kind in ('target hold', 'key hold') and until > now()
)
update sluice.shares set outage = null, version = version + 1, xid = pg_current_xact_id()
where target = $1 and outage is not null
