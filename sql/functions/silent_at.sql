-- From when the dispatcher whose newest pulse is p counts as silent: 5 s after the next is due if it had work, and 10 s if not.
create or replace function sluice.silent_at(p sluice.pulses) returns timestamptz
language sql stable
return p.at + case when p.open > 0 or p.succeeded + p.retried + p.died + p.interrupted > 0 then interval '10 seconds' else interval '25 seconds' end;
