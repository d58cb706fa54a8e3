-- Every subscription that takes in a topic. For a.b.c they are *, a.*, a.b.* and a.b.c.
create or replace function sluice.patterns_of(topic text) returns text[]
language plpgsql immutable as $$
declare
    parts    constant text[] := string_to_array(topic, '.');
    patterns text[] := array['*', topic];
begin
    for i in 1 .. cardinality(parts) - 1 loop
        patterns := patterns || (array_to_string(parts[:i], '.') || '.*');
    end loop;
    return patterns;
end $$;
