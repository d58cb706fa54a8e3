-- The leases that have not expired. The index leads past all but the last few of their dead versions.
create or replace function sluice.live_dispatchers() returns setof sluice.dispatchers
language sql stable
begin atomic
    select * from sluice.dispatchers where expires_at at time zone 'UTC' > now() at time zone 'UTC';
end;
