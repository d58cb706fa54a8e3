insert into sluice.sealed_headers (schedule, target, sealed, first_job)
values ($1, $2, $3, coalesce(pg_sequence_last_value('sluice.job_ids'), 0))
returning id
