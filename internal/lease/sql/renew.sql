-- Extends lease $1 by $2, unless it has expired, and publishes how far its holder has read the arrivals.
update sluice.dispatchers
set expires_at = clock_timestamp() + $2::interval,
    epoch = nullif($3::text, ''),
    read_below = pg_snapshot_xmin(nullif($4::text, '')::pg_snapshot)
where id = $1 and expires_at > statement_timestamp()
