-- The name of the target of a job that gives a target, a url as it was typed, or both. It is null if there can be none.
create or replace function sluice.target_of(target text, url text) returns text
language sql stable
return coalesce(lower(target collate "C"), 'auto:' || sluice.origin((sluice.plain_url(url, null)).url));
