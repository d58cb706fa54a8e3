-- If a tick is under way, this waits for it and returns the version that it wrote.
select version, next_run_at from sluice.timers where schedule = $1 order by version desc limit 1 for update
