select coalesce(action, ''), reason, coalesce(result, ''), clock_timestamp()
from sluice.govern(@holder, @looked_at, @budget, @revision, @offence, @cancel_grace,
    @pid, @backend_start, @began, @query_start, @state, @role, @application_name, coalesce(@tags::jsonb, '{}'))
