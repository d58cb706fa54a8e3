-- The schedules that are not paused and make no jobs: their last tick was refused, or their timetable can't be read.
select s.name, t.refused_ticks as refused, t.last_error as reason
from sluice.schedules s,
    lateral (select * from sluice.timers where schedule = s.name order by version desc limit 1) t
where s.name > '' and t.last_error is not null and t.next_run_at is not null
order by s.name
