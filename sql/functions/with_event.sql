-- A history with one more event, and without its oldest if that makes over 100. was is the job's state before,
-- due_at the time that the action set, and finished_at that of an ending that it undid.
create or replace function sluice.with_event(history jsonb, action text, was text, due_at timestamptz, finished_at timestamptz) returns jsonb
language sql stable
return case when jsonb_array_length(history) >= 100 then history - 0 else coalesce(history, '[]') end
    || jsonb_strip_nulls(jsonb_build_object(
        'at', statement_timestamp(), 'action', action, 'was', was, 'due_at', due_at, 'finished_at', finished_at));
