-- The times $5 and $6 are in microseconds from now.
insert into sluice.marks (target, key, kind, status, until, empty_at)
select target, key, kind, nullif(status, 0), clock_timestamp() + until_us * interval '1 microsecond',
    case when kind = 'rate' then clock_timestamp() + empty_us * interval '1 microsecond' end
from unnest($1::text[], $2::text[], $3::text[], $4::smallint[], $5::bigint[], $6::bigint[])
    m (target, key, kind, status, until_us, empty_us)
