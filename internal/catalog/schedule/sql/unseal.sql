-- Deletes row $1 of sealed_headers, and gives its values $2 back to the schedule and the jobs that refer to it.
with gone as (
    delete from sluice.sealed_headers where id = $1 returning *
), schedule as (
    update sluice.schedules set headers = $2, options = nullif(options - 'sealed_headers', '{}')
    where name = (select schedule from gone) and (options ->> 'sealed_headers')::bigint = $1
)
update sluice.jobs set headers = $2, options = nullif(options - 'sealed_headers', '{}')
where target = (select target from gone) and id + 0 >= (select first_job from gone) and (options ->> 'sealed_headers')::bigint = $1
