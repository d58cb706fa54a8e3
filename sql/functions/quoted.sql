-- A user's text as a message shows it: in quotes, and cut to 64 characters.
create or replace function sluice.quoted(value text) returns text
language sql stable
return to_json(case when length(value) > 64 then left(value, 64) || '...' else value end)::text;
