-- A duration of 1ms or more as Go stores it, such as 1h30m. A day has 24 hours in every time zone.
create or replace function sluice.duration(written text) returns interval
language sql stable
return make_interval(secs => date_part('epoch', written::interval));
