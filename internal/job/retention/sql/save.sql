-- Ends a turn, and stores its marks. A turn that has lapsed does so too: its marks are
-- true, and otherwise a walk that outlasts a turn would be made again and again.
update sluice.retention
set version = version + 1, busy = false, epoch = $1, settled = $2, probe_xid = $3, probed_at = $4,
    others_sure = $5, others_next = $6, dead_sure = $7, dead_next = $8
where version = (select max(version) from sluice.retention)
