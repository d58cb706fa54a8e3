-- Counts each target's unowned rows in its ranges, as far as its room goes: those that are due, and the others. Also the oldest's wait.
select t.target, ready.jobs, later.jobs, coalesce(date_part('epoch', now() - ready.oldest), 0)
from unnest(@targets::text[], @first_ranges::int[], @last_ranges::int[], @ready_room::int[], @later_room::int[])
    t (target, first_range, last_range, ready_room, later_room),
lateral (
    select count(*) as jobs, min(due_at) as oldest from (
        select q.due_at from generate_series(first_range, last_range) r, lateral (
            select due_at from sluice.queue
            where (@first_dues::timestamptz[])[r] <= now()
              and owner is null and target = t.target and key = (@keys::text[])[r] and priority = (@priorities::smallint[])[r]
              and (due_at, job_id) >= ((@first_dues::timestamptz[])[r], (@first_jobs::bigint[])[r])
              and due_at <= least(now(), (@last_dues::timestamptz[])[r])
            order by due_at, job_id
            offset 0
        ) q
        limit ready_room
    ) due
) ready,
lateral (
    select count(*) as jobs from (
        select from generate_series(first_range, last_range) r, lateral (
            select from sluice.queue
            where (@last_dues::timestamptz[])[r] > now()
              and owner is null and target = t.target and key = (@keys::text[])[r] and priority = (@priorities::smallint[])[r]
              and due_at >= greatest(now() + interval '1 microsecond', (@first_dues::timestamptz[])[r])
              and due_at <= (@last_dues::timestamptz[])[r]
            order by due_at, job_id
            offset 0
        ) q
        limit later_room
    ) not_due
) later
where ready.jobs + later.jobs > 0
