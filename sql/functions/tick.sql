-- A dispatcher that knows 9 migrations ticks through this, so its refused ticks leave dead jobs too.
create or replace function sluice.tick(names text[], versions bigint[], nexts timestamptz[], faults text[]) returns integer
language sql volatile
return (select count(*) from sluice.run_ticks(names, versions, nexts, faults));
