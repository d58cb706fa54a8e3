select ids, nonces, id_key, dues, moment, states, new_targets
from sluice.store_jobs(
    targets => @targets, urls => @urls, methods => @methods,
    header_sets => @header_sets, content_types => @content_types, bodies => @bodies,
    delays => @delays, run_ats => @run_ats, priorities => @priorities,
    keys => @keys, idempotency_keys => @idempotency_keys, attempt_limits => @attempt_limits,
    parents => @parents, traceparents => @traceparents, on_successes => @on_successes,
    on_deads => @on_deads, option_sets => @option_sets, nonces => @nonces,
    tracestates => @tracestates, enqueuers => @enqueuers, checked_targets => @checked_targets)
