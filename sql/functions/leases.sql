-- Every lease, without passing the dead versions that renewals leave under an old snapshot. The caller has seen, in
-- since_epoch, that none which has not lapsed expires before since. With another epoch, it reads them all.
-- The seconds before that are for a clock that is set back.
create or replace function sluice.leases(since_epoch text, since timestamptz)
returns table (expires_at timestamptz, read_below xid8, epoch text)
language sql stable
begin atomic
    select d.expires_at, d.read_below, d.epoch
    from (
        values ('-infinity'::timestamp, '-infinity'::timestamp),
            (coalesce((
                select (least(since, now()) - interval '5 seconds') at time zone 'UTC'
                from sluice.current_epoch e where e.epoch = since_epoch
            ), '0001-01-01'), 'infinity')
    ) span (low, high),
    lateral (select l.expires_at, l.read_below, l.epoch from sluice.dispatchers l
        where l.expires_at at time zone 'UTC' between low and high offset 0) d;
end;
