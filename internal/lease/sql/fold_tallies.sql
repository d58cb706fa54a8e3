-- Folds the tallies from the low-water mark $1 to an hour ago into each target's row of the period -infinity. Returns the next mark.
with gone as (
    delete from sluice.target_tallies
    where period at time zone 'UTC' >= $1::timestamptz at time zone 'UTC'
      and period at time zone 'UTC' < (now() - interval '65 minutes') at time zone 'UTC'
    returning target, incarnation
), folded as (
    insert into sluice.target_tallies (period, dispatcher, target, incarnation, last_success, streak, first_failure, last_failure)
    select '-infinity', 0, target, incarnation, s.last_success, s.streak, s.first_failure, s.last_failure
    from (select distinct target, incarnation from gone) old, sluice.target_streak(old.target, old.incarnation, now() - interval '65 minutes') s
    where incarnation = (select last_orphan from sluice.targets where name = old.target)
    on conflict (target, incarnation, period, dispatcher) do update
    set last_success = excluded.last_success, streak = excluded.streak, first_failure = excluded.first_failure, last_failure = excluded.last_failure
)
select now() - interval '65 minutes'
