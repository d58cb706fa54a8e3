-- The targets that unfinished jobs name, as their own or for a callback. It reads the whole queue.
select array(
    select distinct name
    from (
        select distinct j.*
        from sluice.queue q, lateral (select target, on_success, on_dead from sluice.jobs where id = q.job_id offset 0) j
        where q.job_id > 0
    ) job, unnest(array[target, on_success, on_dead]) name
    where name is not null
)
