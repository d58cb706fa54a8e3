-- The first and the last alarm, and the targets that have attempts to be finished later: a skip scan of their index.
with recursive parked (target) as (
    select ''::text collate "C"
    union all
    select (select q.target from sluice.queue q where owner < 0 and q.target > parked.target order by q.target limit 1)
    from parked where target is not null
)
select (select alarm from sluice.queue where alarm is not null order by alarm limit 1),
    (select alarm from sluice.queue where alarm is not null order by alarm desc limit 1),
    array(select target from parked where target <> '')
