-- The alarm for a time, which may be null. It is never in the past, where it would lie among the dead index entries.
create or replace function sluice.alarm_for(at timestamptz) returns timestamptz
language sql stable
return case when at < statement_timestamp() then statement_timestamp() else at end;
