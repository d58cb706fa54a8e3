-- Stores dispatcher $1's tallies $2. No other writes these rows, and to repeat this changes nothing.
insert into sluice.target_tallies (dispatcher, period, target, incarnation, succeeded, failed, durations, last_success, streak, first_failure, last_failure)
select $1, period, target, incarnation, succeeded, failed, durations, last_success, streak, first_failure, last_failure
from jsonb_populate_recordset(null::sluice.target_tallies, $2)
on conflict (target, incarnation, period, dispatcher) do update
set succeeded = excluded.succeeded, failed = excluded.failed, durations = excluded.durations,
    last_success = excluded.last_success, streak = excluded.streak, first_failure = excluded.first_failure, last_failure = excluded.last_failure
