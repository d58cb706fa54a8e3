select ids, nonces, duplicates, id_key, job_events, job_ids, job_nonces, job_targets
from sluice.store_events(
    topics => @topics, tenants => @tenants, content_types => @content_types, bodies => @bodies, delays => @delays, run_ats => @run_ats,
    priorities => @priorities, keys => @keys, idempotency_keys => @idempotency_keys, option_sets => @option_sets,
    traceparents => @traceparents, tracestates => @tracestates, enqueuers => @enqueuers, nonces => @nonces)
