-- The same rule holds for a job's callbacks and for a target's. name is in lower case.
create or replace function sluice.callback_fault(field text, name text, out fault text, out code text)
language plpgsql stable as $$
begin
    if name like 'auto:%' then
        -- Anyone who may enqueue can make one, and would get to read other targets' responses.
        code := '22023';
        fault := format('%s: can''t be an automatic target; make a named one', field);
    elsif name ~ '[/?]' then
        code := '22023';
        fault := format('%s: must be a target''s name, not an address', field);
    elsif name is not null and not exists (select from sluice.targets t where t.name = callback_fault.name and not t.deleted) then
        code := '23503';
        fault := format('%s: there is no target %s', field, sluice.quoted(name));
    end if;
end $$;
